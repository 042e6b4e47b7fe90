"""One configured model: adds the key, paces and retries requests, and meters the replies."""

import os
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Protocol

import httpx
import orjson

from farm.errors import CancelledError, ModelError
from farm.models.deadline import send_within
from farm.models.dialects.base import Dialect, Reply
from farm.models.keys import key_variable, resolve_model
from farm.models.meter import Meter
from farm.models.prices import price_of
from farm.records.usage import Usage
from farm.text import one_line
from farm.transcripts.messages import Json
from farm.worker import Worker

_BASE_URLS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
}
_BACKOFF_S = (0.25, 1.0, 2.0)
_NAMED_DELAYS = 5
_MAX_REPLY_BYTES = 64 << 20


class RejectedError(ModelError):
    """The provider found fault with this request; another one may do."""


@dataclass(frozen=True)
class Request:
    dialect: Dialect
    path: str
    body: Json
    headers: dict[str, str] = field(default_factory=dict)
    asked_model: str = ""  # Set where an agent named a model other than the configured one.
    conversation: int = 0  # The main agent's is 0. Sub-agents are numbered as they appear.

    @property
    def offers_tools(self) -> bool:
        """True of an agent's working calls, and false of side calls such as for a title."""
        items = self.body["input"] if isinstance(self.body.get("input"), list) else []
        return any(isinstance(holder, dict) and holder.get("tools") for holder in (self.body, *items))


# Takes the content type and a piece of the body, as it arrives.
Relay = Callable[[str, bytes], None]


class Source(Protocol):
    """Where replies come from: a provider, or a recording."""

    def send(self, request: Request, relay: Relay | None = None) -> Reply: ...


@cache
def _client(tls: bool, direct: bool) -> httpx.Client:
    # Loading the certificate store takes longer than a local call, so plain HTTP goes without it.
    verify = tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx.Client(verify=verify, trust_env=tls or not direct, limits=httpx.Limits(max_connections=None))


class Endpoint:
    def __init__(self, name: str, worker: Worker, meter: Meter) -> None:
        self.name, self._worker, self._meter = name, worker, meter
        self.model = resolve_model(worker.settings, name)
        self._url = (self.model.base_url or _BASE_URLS[self.model.api]).rstrip("/")
        self._price = price_of(self.model)
        self._turn = f"turn:{self._url}:{self.model.model}"
        self._key = os.environ.get(key_variable(self.model) or "", "").strip()

    def send(self, request: Request, relay: Relay | None = None) -> Reply:
        self._meter.check(self._price)
        content, received = orjson.dumps(request.body), bytearray()
        reply = None
        limit_s = self.model.timeout_s
        if relay:  # An agent's streamed reply may rightly go on for as long as a trial.
            limit_s = max(limit_s, self._worker.settings.limits.timeout_s)
        with self._open(request, content, limit_s) as response:
            kind = response.headers.get("content-type", "application/json")
            try:
                for piece in response.iter_bytes():
                    received += piece
                    if len(received) > _MAX_REPLY_BYTES:
                        raise ModelError(f"{self.name} sent a reply of more than {_MAX_REPLY_BYTES >> 20} MB.")
                    if relay:
                        relay(kind, piece)
                reply = read_body(request.dialect, kind, bytes(received), self.name)
            except httpx.ReadTimeout as error:
                raise self._too_slow(error) from None
            except httpx.HTTPError as error:
                raise ModelError(f"{self.name}'s reply was cut short: {error}.", "Run again.") from None
            finally:
                # A reply that is cut short, or that reports no usage, is paid for all the same.
                estimate = Usage(input_tokens=len(content) // 4, output_tokens=len(received) // 16)
                self._meter.charge(reply.usage if reply and reply.usage.tokens else estimate, self._price)
        return reply

    @contextmanager
    def _open(self, request: Request, content: bytes, limit_s: float) -> Iterator[httpx.Response]:
        url = httpx.URL(self._url + request.path)
        client = _client(url.scheme == "https", url.host in ("127.0.0.1", "localhost", "::1"))
        timeout = httpx.Timeout(self.model.timeout_s, connect=10)
        prepared = client.build_request("POST", url, content=content, headers=self._headers(request), timeout=timeout)
        backoff, named_delays, patience = list(_BACKOFF_S), _NAMED_DELAYS, self.model.retry_s
        while True:
            self._await_turn()
            try:
                response = send_within(client, prepared, limit_s, self._worker.cancelled)
                if response.is_success:
                    break
                refusal, named = self._refusal(response), _retry_after(response)
            except httpx.ReadTimeout as error:
                raise self._too_slow(error) from None
            except httpx.HTTPError as error:
                refusal, named = ModelError(f"{self.name} could not be reached: {error}.", "Check its base_url."), None
            if named is None and backoff:
                delay = backoff.pop(0)
            elif named is not None and named_delays and named <= patience:
                delay, named_delays, patience = named, named_delays - 1, patience - named
            else:
                raise refusal
            # Every worker that calls this model waits, not only the one that was refused.
            self._worker.shared.raise_to(self._turn, time.time() + delay)
        try:
            yield response
        finally:
            response.close()

    def _await_turn(self) -> None:
        turn = self._worker.shared.raise_to(self._turn, time.time())
        if self.model.requests_per_minute:
            interval = 60 / self.model.requests_per_minute
            turn = self._worker.shared.add(self._turn, interval) - interval
        with self._worker.pauses.waiting():
            if self._worker.cancelled.wait(max(turn - time.time(), 0)):
                raise CancelledError

    def _too_slow(self, error: httpx.ReadTimeout) -> ModelError:
        remedy = f"Run again, or raise the model's timeout_s from {self.model.timeout_s:g}."
        return ModelError(f"{self.name} was too slow: {error}.", remedy)

    def _headers(self, request: Request) -> dict[str, str]:
        headers = {"content-type": "application/json"} | request.headers
        if self.model.api == "anthropic":
            headers.setdefault("anthropic-version", "2023-06-01")
        if self._key and (self.model.api == "openai" or self.model.subscription):
            headers["authorization"] = f"Bearer {self._key}"
        elif self._key:
            headers["x-api-key" if self.model.api == "anthropic" else "x-goog-api-key"] = self._key
        return headers

    def _refusal(self, response: httpx.Response) -> ModelError:
        """Returns an error that a retry may cure, and raises any other."""
        try:
            detail = response.read().decode(errors="replace")
        finally:
            response.close()
        status = response.status_code
        reason = f"{self.name} answered {status}: {one_line(detail.replace(self._key or chr(0), '[redacted]'))}"
        if status in (401, 403):
            variable = key_variable(self.model) or "api_key_env"
            if self.model.subscription:
                raise ModelError(reason, f"Run `claude setup-token`, and export the new token as {variable}.")
            raise ModelError(reason, f"Check the key in {variable}.")
        if status in (400, 413, 422):
            raise RejectedError(reason)
        if "insufficient_quota" in detail or not (status in (408, 409, 429) or status >= 500):
            raise ModelError(reason, "Check the model's name, its base_url and the account's quota.")
        return ModelError(reason, "Run again later, or with fewer --jobs.")


def _retry_after(response: httpx.Response) -> float | None:
    milliseconds, value = response.headers.get("retry-after-ms", ""), response.headers.get("retry-after", "")
    try:
        if milliseconds or value.replace(".", "").isdigit():
            return float(milliseconds) / 1000 if milliseconds else float(value)
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    except ValueError:
        return None


def read_body(dialect: Dialect, content_type: str, body: bytes, name: str) -> Reply:
    try:
        if "event-stream" not in content_type:
            return dialect.read_reply(orjson.loads(body))
        data = (line[5:].strip() for line in body.splitlines() if line.startswith(b"data:"))
        reply = dialect.read_stream([orjson.loads(event) for event in data if event and event != b"[DONE]"])
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ModelError(
            f"{name} sent a reply that is cut short or not of its API.", "Check `api` and `base_url`."
        ) from None
    if reply is None:
        raise ModelError(f"{name}'s reply was cut short.", "Run again.")
    return reply
