"""From whatever users pass to the tables that the core reads.

`arrays` and `labels` convert single arguments, and `exact` keeps the digits that float64 drops.
`frames` reads frames into the types of `columns`, through one `from_*` module for each library, and
`features` reads any X. `coding` and `schema` remember how X became terms. `dataset` puts X, y and
the weights together, and `dask_blocks` pairs their blocks.
"""
