"""Lists of API messages: OpenAI's and Anthropic's, also as tau-bench and mini-swe-agent store them."""

import re
from collections.abc import Iterable

from farm.transcripts.builder import Builder, text_of
from farm.transcripts.messages import (
    Json,
    add_anthropic,
    add_chat,
    add_gemini,
    add_response_item,
    anthropic_usage,
    openai_usage,
)

_ACTION = re.compile(r"```(?:mswea_bash_command|bash)\n(.*?)\n```", re.DOTALL)


def is_message(message: Json) -> bool:
    return "role" in message and not message.keys().isdisjoint(("content", "tool_calls", "parts"))


def read(messages: Iterable[Json], log: Builder) -> None:
    messages, log.line = list(messages), None
    transcript = log.transcript
    if any(
        text_of(m.get("content")).lstrip().startswith("<returncode>") for m in messages if m.get("role") != "assistant"
    ):
        transcript.format = "mini-swe-agent"
    acts_in_text = transcript.format == "mini-swe-agent" and not any(message.get("tool_calls") for message in messages)
    for message in messages:
        blocks = message["content"] if isinstance(message.get("content"), list) else []
        if acts_in_text and _add_text_action(log, message):
            continue
        if any(
            isinstance(b, dict) and b.get("type") in ("tool_use", "tool_result", "thinking", "server_tool_use")
            for b in blocks
        ):
            transcript.format = "anthropic-messages"
            add_anthropic(log, message)
        elif "parts" in message:
            add_gemini(log, message)
        elif "role" not in message:
            add_response_item(log, message)
        else:
            add_chat(log, message)
        _add_extra(log, message)


def _add_text_action(log: Builder, message: Json) -> bool:
    """Older mini-swe-agent puts the command in a fence, and answers it in the user's role."""
    text = text_of(message.get("content"))
    if message.get("role") == "assistant" and (action := _ACTION.search(text)):
        log.say("thought", text[: action.start()])
        log.call("", "bash", {"command": action[1]})
        return True
    return message.get("role") == "user" and log.result("", text) is not None


def _add_extra(log: Builder, message: Json) -> None:
    extra = message.get("extra") or {}
    if usage := (extra.get("response") or {}).get("usage"):
        log.add_usage(openai_usage(usage))
    if message.get("role") == "exit" and extra.get("exit_status") != "Submitted":
        log.transcript.run_error = text_of(extra.get("exit_status"))


def read_envelope(document: Json, log: Builder) -> None:
    """What a stored request says beside its messages."""
    transcript = log.transcript
    if "system" in document or "stop_reason" in document:
        transcript.format = "anthropic-messages"
        log.say("context", text_of(document.get("system")))
    transcript.model = document["model"] if isinstance(document.get("model"), str) else None
    transcript.declared_tools = [
        name for tool in document.get("tools") or [] if (name := (tool.get("function") or tool).get("name"))
    ]
    if usage := document.get("usage"):
        transcript.usage = openai_usage(usage) if "prompt_tokens" in usage else anthropic_usage(usage)
