"""The dataset registry and the built-in sweep specs."""
