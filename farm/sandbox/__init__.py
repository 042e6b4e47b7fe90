"""Places where untrusted commands run: docker, bwrap and host, behind one interface."""
