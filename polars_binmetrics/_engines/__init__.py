"""Where a study's sums are computed: in memory, in pieces on this machine, or on a Dask cluster.

In pieces, a first read adds up every slice's sums and samples the scores (`first_pass`). The sample
cuts each model's scores into ranges that fit (`ranges`), and a second read deals the rows out to
them (`scatter`). A range is then sorted alone, given each slice's totals from the ranges above
(`partitions`), and the ranges' results are merged (`partials`). `local` and `cluster` run these steps.
"""
