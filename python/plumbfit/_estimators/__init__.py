"""The estimators, and the many small fits of groups and windows."""
