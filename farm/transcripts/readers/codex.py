"""Codex: the `exec --json` output, and the rollout log."""

from collections.abc import Iterable

from farm.records.transcript import Step
from farm.transcripts.builder import Builder, text_of
from farm.transcripts.messages import Json, add_response_item, openai_usage

_CALL_ITEMS = ("command_execution", "file_change", "mcp_tool_call", "web_search", "collab_tool_call")


def is_exec(event: Json) -> bool:
    return str(event.get("type")).startswith(("thread.", "turn.", "item."))


def is_rollout(event: Json) -> bool:
    return "payload" in event and event.get("type") in ("session_meta", "response_item", "event_msg", "turn_context")


def read_exec(events: Iterable[Json], log: Builder) -> None:
    running: dict[object, Step] = {}
    for event in events:
        kind, item = event.get("type"), event.get("item") or {}
        if item.get("type") in _CALL_ITEMS:
            if item.get("id") not in running:
                running[item.get("id")] = log.call(item.get("id"), *_call(item))
            if kind == "item.completed":
                running.pop(item.get("id")).arguments = _call(item)[1]
                output = item.get("aggregated_output") or (item.get("result") or {}).get("content") or item.get("error")
                log.result(
                    item.get("id"), text_of(output), item.get("status") in ("failed", "declined"), item.get("exit_code")
                )
        elif kind == "item.completed" and item.get("type") in ("agent_message", "reasoning"):
            log.say("agent" if item["type"] == "agent_message" else "thought", item.get("text") or "")
        elif kind == "turn.completed":
            log.transcript.usage, log.transcript.run_error = openai_usage(event.get("usage") or {}), None  # Cumulative
        elif kind == "turn.failed":
            log.transcript.run_error = text_of((event.get("error") or {}).get("message"))


def _call(item: Json) -> tuple[str, Json]:
    if item["type"] == "command_execution":
        return "shell", {"command": item.get("command")}
    if item["type"] == "file_change":
        return "apply_patch", {"changes": item.get("changes") or []}
    return item.get("tool") or item["type"], item.get("arguments") or {
        key: item[key] for key in ("query",) if key in item
    }


def read_rollout(events: Iterable[Json], log: Builder) -> None:
    """Event messages repeat the response items, so only the token count is taken from them."""
    transcript = log.transcript
    for event in events:
        kind, payload = event.get("type"), event.get("payload") or {}
        if kind == "response_item":
            add_response_item(log, payload)
        elif kind in ("session_meta", "turn_context"):
            transcript.cwd = transcript.cwd or payload.get("cwd")
            transcript.model = payload.get("model") or transcript.model
            transcript.agent_version = payload.get("cli_version") or transcript.agent_version
        elif kind == "compacted":
            log.say("context", payload.get("message") or "(The conversation was compacted.)")
        elif payload.get("type") == "token_count" and payload.get("info"):
            transcript.usage = openai_usage(payload["info"].get("total_token_usage") or {})
