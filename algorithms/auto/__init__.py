"""The parts of AutoLabeler."""
