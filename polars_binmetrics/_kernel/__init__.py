"""The one place that sorts. It works on flat NumPy arrays and group offsets.

A `Sample` is sorted into `Ranked` rows, whose `CumulativeCounts` hold each group's running totals. `sweep`
does that block by block on several threads. The threads must give Polars no work: its own may all
be waiting for them.
"""
