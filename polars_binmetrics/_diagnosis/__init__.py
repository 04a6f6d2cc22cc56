"""Name a model's faults: read them from its residual model, then scan what is left by AUC."""
