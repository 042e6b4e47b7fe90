"""Statistics over stored runs."""
