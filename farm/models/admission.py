"""Decides which of a sandbox's requests may go on to the model."""

import re
from email.message import Message

import orjson

from farm.errors import FarmError
from farm.models.dialects import anthropic, chat, gemini, responses
from farm.models.dialects.base import Dialect
from farm.models.endpoint import Request
from farm.settings import ModelSettings
from farm.text import one_line
from farm.transcripts.builder import Builder

_GEMINI_PATH = re.compile(r"/v1beta/models/([^/:]+):(?:generateContent|streamGenerateContent\?alt=sse)")
_ROUTES: dict[tuple[str, str], Dialect] = {
    ("anthropic", "/v1/messages"): anthropic,
    ("anthropic", "/v1/messages?beta=true"): anthropic,
    ("openai", "/v1/chat/completions"): chat,
    ("openai", "/v1/responses"): responses,
}
_PASSED_ON = ("anthropic-version", "anthropic-beta", "user-agent", "x-app")
_LINK_FIELDS = ("url", "image_url", "file_url", "fileUri", "file_uri")
_TOOL_DATA_FIELDS = ("input", "args", "arguments", "response", "parameters", "input_schema", "parametersJsonSchema")


class ForbiddenError(FarmError):
    status = 403


class OtherModelError(ForbiddenError):
    """The request names a model other than the configured one."""

    remedy = "Give the model's full name, not an alias."

    def __init__(self, reason: str, request: Request) -> None:
        super().__init__(reason)
        self.request = request


def admit_request(model: ModelSettings, target: str, headers: Message, raw: bytes) -> Request:
    """Return the request as it may be sent on, without the provider's own tools. Raises ForbiddenError."""
    in_path = _GEMINI_PATH.fullmatch(target) if model.api == "gemini" else None
    dialect = gemini if in_path else _ROUTES.get((model.api, target))
    if dialect is None:
        raise ForbiddenError(f"{target} is not an endpoint of the configured model.")
    try:
        body = dialect.confine(orjson.loads(raw))
        for message in dialect.new_results(body):  # A trial run, so that the record gets nothing malformed.
            dialect.add(Builder(""), message)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ForbiddenError("The request is not of the configured model's API.") from None
    if _links_to_content(body):
        raise ForbiddenError("The provider may not fetch a URL for the agent; send the content itself.")
    passed_on = {name: headers[name] for name in _PASSED_ON if headers.get(name, "\n").isprintable()}
    path = target.removeprefix("/v1") if model.api == "openai" else target
    request = Request(dialect, path, body, passed_on)
    asked = in_path[1] if in_path else body.get("model")
    if asked != model.model:
        reason = f"The agent asked for the model {one_line(str(asked))}, but only {model.model} is configured."
        raise OtherModelError(reason, request)
    return request


def _links_to_content(body: object) -> bool:
    """An image or a file given by URL is fetched by the provider, which would be a way past the allowed hosts."""
    pending = [body]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += item
        if not isinstance(item, dict):
            continue
        for field, value in item.items():
            if field in _LINK_FIELDS and isinstance(value, str) and not value.startswith("data:"):
                return True
            if not (field in _TOOL_DATA_FIELDS and isinstance(value, dict)):
                pending.append(value)
    return False
