"""Numerical routines that the learners share."""
