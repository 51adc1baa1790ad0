"""From a formula and a frame to the terms of a model.

`syntax` parses a formula into `expressions`. `evaluation` computes those from a frame, with the
`functions` and `transforms` that the manual lists. `design` multiplies them into terms.
"""
