"""Tokens, word lists and text features."""
