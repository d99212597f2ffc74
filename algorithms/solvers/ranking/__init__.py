"""Kernel machines that rank the present labels of each row above its absent ones."""
