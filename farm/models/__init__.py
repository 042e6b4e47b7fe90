"""Talks to model APIs. The only part that holds a model's key."""
