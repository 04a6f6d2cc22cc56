"""Ranking rows by score, on flat NumPy arrays and group offsets.

A `Sample` is sorted into `Ranked` rows, from which come each group's `CumulativeCounts`. `sweep`
does that block by block on several threads. The threads must give Polars no work: its own may all
be waiting for them.
"""
