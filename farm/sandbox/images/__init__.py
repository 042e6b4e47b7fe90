"""The Dockerfiles that we ship, and the code that builds them."""
