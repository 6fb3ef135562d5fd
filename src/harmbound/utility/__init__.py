"""Conditional utility models."""
