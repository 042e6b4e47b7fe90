"""Finds skills, reads their contracts, and packs what a sandbox may see."""
