"""Engines compute a study's sums: in memory, out of core on this machine, or on a Dask cluster.

The last two, `out_of_core` and `cluster`, run the same external sample sort. A first pass adds up
every slice's sums and samples the scores (`first_pass`). The sample cuts each model's scores into
ranges that fit in memory (`ranges`), and a second pass writes the rows to those ranges' partitions
(`scatter`). Each range is then sorted alone, given each slice's sums of weights in the ranges above
it (`partitions`), and the ranges' results are merged (`partials`).
"""
