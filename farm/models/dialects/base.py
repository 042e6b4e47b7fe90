"""What the rest of the product needs to know about a model API."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from farm.errors import ModelError
from farm.records.transcript import Step
from farm.records.usage import Usage
from farm.settings import ModelSettings
from farm.transcripts.builder import Builder
from farm.transcripts.messages import Json


class Image(NamedTuple):
    media_type: str
    base64: str


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Json


@dataclass(frozen=True)
class Reply:
    messages: list[Json]  # In the API's own form, to be sent back as history.
    usage: Usage
    model: str | None
    cut_off: str | None = None  # The provider's reason, where the model did not finish.

    def unfinished(self) -> ModelError | None:
        remedy = "If it ran out of tokens, raise the model's max_tokens."
        return ModelError(f"The model did not finish its reply ({self.cut_off}).", remedy) if self.cut_off else None


class Dialect(Protocol):
    """Enough to relay and record an agent's calls."""

    def read_reply(self, body: Json) -> Reply: ...

    def read_stream(self, events: list[Json]) -> Reply | None:
        """None where the stream ended early."""

    def add(self, log: Builder, message: Json) -> None: ...

    def new_results(self, request: Json) -> list[Json]:
        """Messages that hold only the tool results which followed the model's last reply."""

    def confine(self, request: Json) -> Json:
        """Without tools that the provider would run, since those reach the web past the gateway."""


class Speaker(Dialect, Protocol):
    """Enough to hold a conversation of our own."""

    def path(self, model: ModelSettings) -> str: ...

    def request(
        self, model: ModelSettings, system: str, messages: list[Json], tools: Sequence[Tool], schema: Json | None
    ) -> Json: ...

    def user(self, text: str, images: Sequence[Image] = ()) -> Json: ...

    def results(self, calls: Sequence[tuple[Step, str]]) -> list[Json]: ...


def after_last(messages: list[Json], role: str) -> list[Json]:
    last = max((index for index, message in enumerate(messages) if message.get("role") == role), default=-1)
    return messages[last + 1 :]


def without(request: Json, *keys: str) -> Json:
    return {key: value for key, value in request.items() if key not in keys}
