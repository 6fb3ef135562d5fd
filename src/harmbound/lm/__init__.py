"""Language models, local or behind an endpoint. Importing this package loads no torch."""
