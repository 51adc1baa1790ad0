"""Arrays, frames and labels of any library as NumPy arrays, with no digit lost.

Each module uses only those before it: `exact` keeps the digits that float64 drops, `arrays` reads
arrays and lists, `labels` numbers labels, `columns` holds one column, `frames` reads frames through
one `from_*` module for each library, and `arguments` (numbers) and `grouping` (labels) take any of
these. `alignment` compares pandas indexes.
"""
