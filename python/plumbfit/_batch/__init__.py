"""Many small regressions at once: one for each group, or for each window."""
