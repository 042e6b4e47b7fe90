"""OpenCode: the `run --format json` output, and a session's export."""

from collections.abc import Iterable

from farm.records.transcript import Role
from farm.records.usage import Usage
from farm.transcripts.builder import Builder, text_of
from farm.transcripts.messages import Json, role_of


def is_run(event: Json) -> bool:
    return "sessionID" in event and "type" in event


def is_exported(message: Json) -> bool:
    return "info" in message and "parts" in message


def read_run(events: Iterable[Json], log: Builder) -> None:
    for event in events:
        part = event.get("part") or {}
        if event.get("type") == "error":
            _note_error(log, event)
        elif event.get("type") == "step_finish":
            _add_usage(log, part)
        else:
            _add_part(log, {"type": {"tool_use": "tool"}.get(event.get("type", ""), event.get("type"))} | part, "agent")


def read_export(messages: Iterable[Json], log: Builder) -> None:
    for message in messages:
        info = message["info"]
        for part in message["parts"]:
            _add_part(log, part, "context" if info.get("summary") is True else role_of(info.get("role")))
        if info.get("role") == "assistant":
            _add_usage(log, info)
            _note_error(log, info)
            log.transcript.model = info.get("modelID") or log.transcript.model
            log.transcript.cwd = log.transcript.cwd or (info.get("path") or {}).get("cwd")


def _add_part(log: Builder, part: Json, role: Role) -> None:
    kind, state = part.get("type"), part.get("state") or {}
    if kind in ("text", "reasoning"):
        log.say(
            "thought" if kind == "reasoning" else "context" if part.get("synthetic") else role, part.get("text") or ""
        )
    elif kind == "tool":
        log.call(part.get("callID"), part.get("tool"), state.get("input"))
        if state.get("status") in ("completed", "error"):
            # A command that fails is "completed"; "error" is for faults of the tool itself.
            metadata, text = state.get("metadata") or {}, text_of(state.get("output") or state.get("error"))
            log.result(
                part.get("callID"), text, state["status"] == "error", metadata.get("exit", metadata.get("exitCode"))
            )


def _add_usage(log: Builder, holder: Json) -> None:
    tokens = holder.get("tokens") or {}
    read, written = ((tokens.get("cache") or {}).get(kind) or 0 for kind in ("read", "write"))
    usage = Usage(
        input_tokens=(tokens.get("input") or 0) + read + written,
        cached_tokens=read,
        cache_write_tokens=written,
        output_tokens=tokens.get("output") or 0,
        cost_usd=holder.get("cost") or None,  # It writes 0 for a model whose price it does not know.
    )
    log.add_usage(usage)


def _note_error(log: Builder, holder: Json) -> None:
    error = holder.get("error") or {}
    log.transcript.run_error = text_of((error.get("data") or {}).get("message") or error.get("name")) or None
