"""Choosing between models by exact cross-validation."""
