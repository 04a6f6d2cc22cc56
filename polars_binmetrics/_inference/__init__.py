"""Intervals and tests. A metric's `Method` holds them, and is told how the rows were sampled."""
