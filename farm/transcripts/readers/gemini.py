"""Gemini CLI: the `stream-json` output, and the session log as one object or as lines."""

from collections.abc import Iterable

from farm.records.usage import Usage
from farm.transcripts.builder import Builder, text_of
from farm.transcripts.messages import Json, role_of


def is_stream(event: Json) -> bool:
    kind = event.get("type")
    return (
        (kind == "init" and "session_id" in event)
        or "tool_id" in event
        or (kind == "message" and "timestamp" in event and "role" in event)
    )


def is_log(event: Json) -> bool:
    return ("sessionId" in event and "projectHash" in event) or event.get("type") == "gemini"


def read_stream(events: Iterable[Json], log: Builder) -> None:
    pieces: list[str] = []
    for event in events:
        kind = event.get("type")
        if kind == "message" and event.get("role") == "assistant":
            pieces.append(text_of(event.get("content")))
            continue
        log.say("agent", "".join(pieces))
        pieces = []
        if kind == "init":
            log.transcript.model = event.get("model")
        elif kind == "message":
            log.say(role_of(event.get("role")), text_of(event.get("content")))
        elif kind == "tool_use":
            log.call(event.get("tool_id"), event.get("tool_name"), event.get("parameters"))
        elif kind == "tool_result":
            log.result(
                event.get("tool_id"), text_of(event.get("output") or _message(event)), event.get("status") == "error"
            )
        elif kind == "result":
            stats = event.get("stats") or {}
            log.add_usage(_usage(stats.get("input_tokens"), stats.get("cached"), stats.get("output_tokens")))
            log.transcript.run_error = _message(event)
    log.say("agent", "".join(pieces))


def _message(event: Json) -> str | None:
    return text_of((event.get("error") or {}).get("message")) or None


def _usage(sent: int | None, cached: int | None, received: int | None) -> Usage:
    return Usage(input_tokens=sent or 0, cached_tokens=cached or 0, output_tokens=received or 0)


def read_log(events: Iterable[Json], log: Builder) -> None:
    messages: dict[object, Json] = {}  # A message is written again when its tool calls end.
    for event in events:
        listed = event.get("messages") or (event.get("$set") or {}).get("messages")
        for message in listed or ([event] if "type" in event else []):
            messages[message.get("id", len(messages))] = message
    log.line = None
    for message in messages.values():
        for thought in message.get("thoughts") or []:
            log.say("thought", text_of(thought.get("description")))
        log.say(
            "agent" if message.get("type") == "gemini" else role_of(message.get("type")),
            text_of(message.get("content")),
        )
        for call in message.get("toolCalls") or []:
            _add_call(log, call)
        if tokens := message.get("tokens"):
            log.add_usage(
                _usage(
                    tokens.get("input"),
                    tokens.get("cached"),
                    (tokens.get("output") or 0) + (tokens.get("thoughts") or 0),
                )
            )
        log.transcript.model = message.get("model") or log.transcript.model


def _add_call(log: Builder, call: Json) -> None:
    log.call(call.get("id"), call.get("name"), call.get("args"))
    answers = [
        part["functionResponse"].get("response") or {}
        for part in call.get("result") or []
        if "functionResponse" in part
    ]
    if call.get("status") == "cancelled":
        log.result(call.get("id"), "Cancelled by the user.", is_error=True)
    elif answers:
        text = text_of(answers[0].get("output", answers[0].get("error")))
        log.result(call.get("id"), text, "error" in answers[0] or call.get("status") == "error")
