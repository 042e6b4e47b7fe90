"""The Celery app and the `farm-worker` command. The work itself is in `farm`."""
