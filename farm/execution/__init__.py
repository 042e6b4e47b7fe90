"""Runs one order in a sandbox and seals what happened. Nothing here sees an assertion."""
