"""The backend for a farm: Celery carries tickets, and Redis holds inputs, leases and results."""
