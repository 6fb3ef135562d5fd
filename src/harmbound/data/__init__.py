"""Tables, public data sets and the files that hold results."""
