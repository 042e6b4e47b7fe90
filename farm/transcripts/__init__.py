"""Reads agents' logs into the one transcript model, and says what a step means."""
