"""One module per model API, each with the functions of `Dialect`."""
