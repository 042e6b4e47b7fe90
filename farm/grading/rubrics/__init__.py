"""Scores a transcript: what can be counted is counted, and caps what the judge may give."""
