"""From the columns of X to the terms of a model.

`features` reads any X, `coding` turns one column into terms, and `schema` remembers how every
column was coded, so that new rows are coded alike.
"""
