"""From whatever users pass to the tables that the core reads.

`arrays` and `labels` convert single arguments, `frames` reads a frame's columns, `features` reads
any X, `schema` remembers how X was coded, and `dataset` puts X, y and the weights together.
"""
