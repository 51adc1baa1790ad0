"""What a fit says beyond its coefficients: summaries, influence and warnings."""
