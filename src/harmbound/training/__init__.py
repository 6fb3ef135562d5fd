"""Candidate selection, the safety test, estimators and model files."""
