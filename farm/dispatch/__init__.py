"""Hands jobs to a backend's pools, and keeps their results."""
