"""The second stage of a verdict: a judge reads the trial, and says what only a reader can."""
