"""`farm serve`: the HTTP API, the dashboard and schedules."""
