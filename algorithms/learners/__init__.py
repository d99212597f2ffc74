"""One module per learning method."""
