"""Turns failures into suggestions, and suggestions into patches."""
