"""People's own tables: what their columns mean, and the commands that fill and check them."""
