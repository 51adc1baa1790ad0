"""From whatever users pass to the tables that the core reads.

`arrays` and `labels` convert single arguments, `columns` and `frames` read frames, and `features`
reads any X. `coding` and `schema` remember how X became terms. `dataset` puts X, y and the weights
together.
"""
