"""WSML's objective and its two solvers."""
