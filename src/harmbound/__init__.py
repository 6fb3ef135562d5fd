"""harmbound."""
