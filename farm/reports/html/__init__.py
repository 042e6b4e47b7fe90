"""The pages of the dashboard, and the same pages as one file."""

from farm.reports.html.pages import render

__all__ = ["render"]
