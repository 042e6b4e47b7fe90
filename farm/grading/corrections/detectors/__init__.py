"""One detector per kind of correction. Each takes a `Story` and yields `Finding`s."""
