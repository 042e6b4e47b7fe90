"""Redis and Celery, set up the one way that neither loses nor repeats work."""

import re
from typing import TYPE_CHECKING, Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from farm.dispatch.broker.keys import Keys
from farm.errors import InputError

if TYPE_CHECKING:
    from celery import Celery

TASK = "farm.run_job"
OUTAGE = (redis.ConnectionError, redis.TimeoutError, OSError)


def without_password(url: str) -> str:
    """The URL as it may be shown. A password can stand in front of the host, or among the options."""
    url = re.sub(r"(?i)([?&;][^?&;=]*password=).*", r"\1…", url)
    return re.sub(r"^((?:[\w+]+:/+)?+[^:/@]*):.*@", r"\1:…@", url)


def connect(url: str) -> Any:
    """Celery spells a socket's URL redis+socket://, and redis-py unix://; both are taken."""
    try:
        return redis.Redis.from_url(
            url.replace("redis+socket://", "unix://"),
            socket_timeout=30,
            socket_connect_timeout=5,
            retry=Retry(NoBackoff(), 0),  # Callers know what is safe to repeat.
        )
    except ValueError:
        raise InputError(f"{without_password(url)} is not a Redis URL; write redis://HOST:6379/0") from None


def celery_app(url: str, keys: Keys) -> "Celery[Any]":
    from celery import Celery

    app: Celery[Any] = Celery("skillfarm", set_as_current=False)
    configure(app, url, keys)
    return app


def configure(app: "Celery[Any]", url: str, keys: Keys) -> None:
    if url.startswith("rediss://") and "ssl_cert_reqs" not in url:  # Celery would not check the certificate.
        url += ("&" if "?" in url else "?") + "ssl_cert_reqs=required"
    app.conf.update(
        broker_url=url.replace("unix://", "redis+socket://"),
        broker_transport_options={"global_keyprefix": keys.own, "socket_timeout": 30, "socket_connect_timeout": 5},
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # Celery's own redelivery goes by time, not by liveness, and repeats long jobs. Leases do it instead.
        task_acks_late=False,
        worker_disable_prefetch=True,
        task_ignore_result=True,
        task_publish_retry=False,
        task_default_queue=keys.queue(),
        accept_content=["json"],
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
    )
