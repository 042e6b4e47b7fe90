"""Finds where an agent repaired a skill or worked round it, and what depended on that. No model is asked."""
