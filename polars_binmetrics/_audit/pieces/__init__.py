"""`evaluate` on more rows than fit in memory, here or on a Dask cluster.

A first read adds up every slice's sums and samples the scores (`census`). The sample cuts each
model's scores into ranges that fit (`ranges`), and a second read deals the rows out to them
(`scatter`). A range is then sorted alone (`sweep`), given each slice's totals from the ranges
above (`tally`), and the ranges' results are merged (`partial`). `local` and `cluster` run these
same steps.
"""
