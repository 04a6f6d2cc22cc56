"""Reductions turn checked rows into a few named sums; a plan pairs one with its formula."""
