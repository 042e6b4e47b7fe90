"""Shows results: on a terminal, and as JUnit, Markdown, CSV and HTML."""
