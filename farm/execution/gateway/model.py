"""Relays an agent's model calls. What passes here is the authority on what the agent did."""

from email.message import Message

from farm.errors import ModelError, NoVerdictError
from farm.execution.recorder import ChoiceMade, Recorder
from farm.models.admission import ForbiddenError, OtherModelError, admit_request
from farm.models.dialects.base import Dialect, Reply, without
from farm.models.endpoint import RejectedError, Relay, Request, Source
from farm.redaction import Redactor
from farm.sandbox.gateway.front import Gateway
from farm.settings import ModelSettings
from farm.transcripts.tools import strings_in

_DELEGATING_TOOLS = ("task", "agent", "wait_agent", "invoke_agent")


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
        try:
            return admit_request(self._model, target, headers, self._redactor.data(raw))
        except OtherModelError as refusal:
            if refusal.request.offers_tools:
                self.last_refusal = ModelError(str(refusal), refusal.remedy)
            raise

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
