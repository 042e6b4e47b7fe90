"""One module per agent. A reader takes parsed JSON and reports to a `Builder`."""
