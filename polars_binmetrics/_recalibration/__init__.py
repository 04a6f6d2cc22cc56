"""Correct a model's scores with the residual model, as a formula that can be stored and shipped."""
