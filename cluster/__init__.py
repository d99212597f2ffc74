"""Files that a Ray cluster needs to run sweeps."""
