"""Relays an agent's model calls. What passes here is the authority on what the agent did."""

import re
from email.message import Message

import orjson

from farm.errors import FarmError, ModelError, NoVerdictError
from farm.execution.gateway.front import Gateway
from farm.execution.recorder import ChoiceMade, Recorder
from farm.models.dialects import anthropic, chat, gemini, responses
from farm.models.dialects.base import Dialect, Reply, without
from farm.models.endpoint import RejectedError, Relay, Request, Source
from farm.redaction import Redactor
from farm.settings import ModelSettings
from farm.text import one_line
from farm.transcripts.builder import Builder
from farm.transcripts.tools import strings_in

_GEMINI_PATH = re.compile(r"/v1beta/models/([^/:]+):(?:generateContent|streamGenerateContent\?alt=sse)")
_ROUTES: dict[tuple[str, str], Dialect] = {
    ("anthropic", "/v1/messages"): anthropic,
    ("anthropic", "/v1/messages?beta=true"): anthropic,
    ("openai", "/v1/chat/completions"): chat,
    ("openai", "/v1/responses"): responses,
}
_PASSED_ON = ("anthropic-version", "anthropic-beta", "user-agent", "x-app")
_DELEGATING_TOOLS = ("task", "agent", "wait_agent", "invoke_agent")
_LINK_FIELDS = ("url", "image_url", "file_url", "fileUri", "file_uri")
_TOOL_DATA_FIELDS = ("input", "args", "arguments", "response", "parameters", "input_schema", "parametersJsonSchema")


class ForbiddenError(FarmError):
    status = 403


def _links_to_content(body: object) -> bool:
    """An image or a file given by URL is fetched by the provider, which would be a way past the allowed hosts."""
    pending = [body]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += item
        for field, value in item.items() if isinstance(item, dict) else ():
            if field in _LINK_FIELDS and isinstance(value, str) and not value.startswith("data:"):
                return True
            if not (field in _TOOL_DATA_FIELDS and isinstance(value, dict)):
                pending.append(value)
    return False


class ModelRoute:
    def __init__(
        self, gateway: Gateway, model: ModelSettings, source: Source, recorder: Recorder, redactor: Redactor
    ) -> None:
        self._gateway, self._model, self._source = gateway, model, source
        self._recorder, self._redactor = recorder, redactor
        self._under_way = 0
        self.replies = 0
        self.last_refusal: NoVerdictError | None = None  # Agents retry after some; it counts if nothing follows.

    def call(self, target: str, headers: Message, body: bytes, relay: Relay) -> None:
        request = self._admit(target, headers, body)
        try:
            self._gateway.check()
            self._note_request(request)
            self._send(request, relay)
        except RejectedError as refusal:
            self.last_refusal = refusal if request.offers_tools else self.last_refusal
            raise
        except (NoVerdictError, ChoiceMade) as ending:
            # The agent would retry for minutes, or exit as if all were well.
            self._gateway.ending = self._gateway.ending or ending
            raise ForbiddenError("The trial has ended.") from None

    def settle(self) -> None:
        """Wait until the replies that the agent has read are recorded too."""
        with self._recorder.lock:
            self._recorder.lock.wait_for(lambda: not self._under_way, 5)

    def _admit(self, target: str, headers: Message, raw: bytes) -> Request:
        in_path = _GEMINI_PATH.fullmatch(target) if self._model.api == "gemini" else None
        dialect = gemini if in_path else _ROUTES.get((self._model.api, target))
        if dialect is None:
            raise ForbiddenError(f"{target} is not an endpoint of the configured model.")
        try:
            body = dialect.confine(orjson.loads(self._redactor.data(raw)))
            for message in dialect.new_results(body):  # A trial run, so that the record gets nothing malformed.
                dialect.add(Builder(""), message)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ForbiddenError("The request is not of the configured model's API.") from None
        if _links_to_content(body):
            raise ForbiddenError("The provider may not fetch a URL for the agent; send the content itself.")
        passed_on = {name: headers[name] for name in _PASSED_ON if headers.get(name, "\n").isprintable()}
        request = Request(
            dialect, target.removeprefix("/v1") if self._model.api == "openai" else target, body, passed_on
        )
        if (asked := in_path[1] if in_path else body.get("model")) != self._model.model:
            reason = (
                f"The agent asked for the model {one_line(str(asked))}, but only {self._model.model} is configured."
            )
            if request.offers_tools:
                self.last_refusal = ModelError(reason, "Give the model's full name, not an alias.")
            raise ForbiddenError(reason)
        return request

    def _note_request(self, request: Request) -> None:
        log = self._recorder.log
        with self._recorder.lock:
            self._recorder.count_model_call()
            if not request.offers_tools:
                return
            # An agent can run a call and be back before the end of the reply that made it has been read.
            self._recorder.lock.wait_for(lambda: bool(log.open_calls) or not self._under_way, 2)
            waiting = len(log.open_calls)
            for message in request.dialect.new_results(request.body):
                request.dialect.add(log, message)
            self._recorder.note_guides(strings_in(without(request.body, "tools")))
            if len(log.open_calls) < waiting or not self.replies:
                self._recorder.checkpoint()

    def _send(self, request: Request, relay: Relay) -> None:
        working = request.offers_tools
        with self._recorder.lock:
            self._under_way += working
        reply = None
        try:
            reply = self._source.send(request, relay)
        finally:
            with self._recorder.lock:
                self._under_way -= working
                self._recorder.lock.notify_all()
                if reply and working and not self._gateway.closed:
                    self._note_reply(request.dialect, reply)

    def _note_reply(self, dialect: Dialect, reply: Reply) -> None:
        log = self._recorder.log
        log.sub_agent = any(step.tool.lower() in _DELEGATING_TOOLS for step in log.open_calls)
        for message in reply.messages:
            dialect.add(log, message)
        log.sub_agent = False
        log.transcript.model = reply.model or self._model.model
        self.replies += 1
        self.last_refusal = reply.unfinished()
