"""Confidence intervals and hypothesis tests.

Each metric has a `Method`, which is told how the rows were sampled. Functions work on all slices at
once: an array has shape (n_slices,) unless its docstring says otherwise, and NaN means undefined. A
gap is a slice's value less that of its reference group.
"""
