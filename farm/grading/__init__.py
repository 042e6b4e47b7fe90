"""Turns a sealed bundle or a transcript into a verdict. Nothing here runs the agent or its code."""
