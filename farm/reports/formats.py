"""A run in each format that can be written to a file."""

from importlib import import_module

from farm.records.run import Run

FORMATS = {"junit": "junit", "markdown": "markdown", "csv": "spreadsheet", "html": "html"}


def render(run: Run, kind: str) -> str:
    return str(import_module(f"farm.reports.{FORMATS[kind]}").render(run))
