"""From whatever users pass to the tables that the core reads.

`conversion` turns single arguments into arrays, and `terms` turns the columns of X into terms.
`targets` reads y, `dataset` puts X, y and the weights together, and `dask_blocks` pairs their
blocks. `parameters` checks options.
"""
