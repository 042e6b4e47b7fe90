"""One reader per kind of contract file. Each gives cases in the same form."""
