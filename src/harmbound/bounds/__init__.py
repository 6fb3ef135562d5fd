"""Confidence bounds and tests, as pure functions on arrays."""
