"""Whole runs: what to do, in which order, and what the results come to."""
