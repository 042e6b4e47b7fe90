"""One pool's Celery app. Its only task takes a ticket."""

from typing import Any

from celery import Celery

from farm.dispatch.broker.connection import TASK, celery_app, connect
from farm.dispatch.broker.keys import Keys
from farm.dispatch.broker.worker import work_ticket
from farm.settings import Settings


def create_app(url: str, keys: Keys, settings: Settings) -> "Celery[Any]":
    app = celery_app(url, keys)
    client = connect(url)  # It connects on first use, and anew in each forked slot.

    @app.task(name=TASK)
    def run_job(ticket: str) -> None:
        work_ticket(client, keys, settings, ticket)

    return app
