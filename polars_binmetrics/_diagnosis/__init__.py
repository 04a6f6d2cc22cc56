"""Naming a model's faults: binned rows propose them one at a time, and each is then set aside."""
