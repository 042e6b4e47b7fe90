"""One trial's gateway: takes the connections that the runner relays, and knows when the trial must end."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from farm.errors import CancelledError
from farm.execution.gateway.hosts import HostPolicy
from farm.execution.gateway.traffic import TrafficLog
from farm.sandbox.session import Session

if TYPE_CHECKING:
    from farm.execution.gateway.model import ModelRoute


class Gateway:
    def __init__(self, hosts: HostPolicy, cancelled: threading.Event) -> None:
        self.hosts, self._cancelled = hosts, cancelled
        self.port = 0
        self.closed = False
        self.traffic = TrafficLog()
        self.model: ModelRoute | None = None  # Only agents that run inside the sandbox get one.
        self.ending: Exception | None = None

    def check(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError
        if self.ending:
            raise self.ending

    @contextmanager
    def serving(self, session: Session) -> Iterator[None]:
        self.port, session.accept = session.port, self._accept
        session.note_failed = self.traffic.note_failed
        session.note_connected = self.traffic.note_connected
        url = f"http://127.0.0.1:{self.port}"
        direct = "" if self.hosts.asks_for_loopback else "localhost,127.0.0.1,::1"
        proxies = {"http_proxy": url, "https_proxy": url, "no_proxy": direct}
        session.environment |= proxies | {name.upper(): value for name, value in proxies.items()}
        session.environment |= {"NODE_USE_ENV_PROXY": "1", "NODE_NO_WARNINGS": "1"}
        try:
            yield
        finally:
            self.closed = True

    def _accept(self, connection: socket.socket) -> None:
        from farm.execution.gateway.http import serve  # Most script trials never connect.

        threading.Thread(target=serve, args=(connection, self), daemon=True).start()
