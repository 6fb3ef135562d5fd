"""Measures, groups, verdicts and the certificate that records them."""
