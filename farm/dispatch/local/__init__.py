"""The backend that needs nothing installed: one or more processes per pool, on this machine."""
