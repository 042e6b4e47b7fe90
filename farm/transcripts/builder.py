"""Builds a transcript step by step, pairing each result with its call."""

import re
from typing import Any

import orjson

from farm.records.transcript import Role, Step, Transcript
from farm.records.usage import Usage
from farm.transcripts.results import unwrap
from farm.transcripts.tools import is_shell

# Harnesses speak in the user's role. None of these is a person's turn.
_INJECTED = re.compile(
    r"\s*(?:Base directory for this skill:|# AGENTS\.md|Caveat: The messages below|This session is being continued"
    r"|<(?:environment_context|skill|subagent_notification|turn_aborted|user_instructions|system-reminder"
    r"|local-command-\w+|task-notification|session_context|bash-std\w+|ide_\w+)>)"
)


class Builder:
    def __init__(self, format_name: str) -> None:
        self.transcript = Transcript(format_name)
        self.line: int | None = None
        self.sub_agent = False
        self.open_calls: list[Step] = []
        self._running: dict[str, Step] = {}

    def say(self, role: Role, text: str) -> None:
        if text and not text.isspace():
            role = "context" if role == "user" and (self.sub_agent or _INJECTED.match(text)) else role
            self.transcript.steps.append(Step(role, text, sub_agent=self.sub_agent, line=self.line))

    def call(self, call_id: object, tool: object, arguments: object) -> Step:
        """Arguments may be an object, or JSON text as OpenAI sends them."""
        if isinstance(arguments, str):
            arguments = _parsed(arguments)
        step = Step("tool", "", str(tool or ""), call_id=str(call_id or ""), sub_agent=self.sub_agent, line=self.line)
        if isinstance(arguments, dict):
            step.arguments = arguments
        elif arguments is not None:
            step.arguments, step.malformed = {"input": arguments}, True
        self.transcript.steps.append(step)
        self.open_calls.append(step)
        return step

    def result(self, call_id: object, text: str, is_error: bool = False, exit_code: object = None) -> Step | None:
        """Ids repeat in some logs, so the latest open call with the id gets it. With no id, the oldest does."""
        wanted = str(call_id or "")
        places = range(len(self.open_calls) - 1, -1, -1) if wanted else range(len(self.open_calls))
        place = next((at for at in places if not wanted or self.open_calls[at].call_id == wanted), None)
        if place is None:
            return None
        step = self.open_calls.pop(place)
        step.text, step.answered, step.is_error = text, True, is_error
        if is_shell(step) or step.tool in ("write_stdin", "apply_patch"):
            step.text, step.exit_code = unwrap(text)
        if isinstance(exit_code, int):
            step.exit_code = exit_code
        self._follow_process(step, text)
        return step

    def _follow_process(self, step: Step, wrapped: str) -> None:
        """Codex returns early from a slow command. The rest of its result comes with later calls."""
        if step.tool == "write_stdin" and (started := self._running.get(str(step.arguments.get("session_id")))):
            started.text += step.text
            started.exit_code, step.exit_code = step.exit_code, None
        elif step.tool == "exec_command" and (running := re.search(r"with session ID (\d+)", wrapped[:200])):
            self._running[running[1]] = step

    def add_usage(self, usage: Usage) -> None:
        known = self.transcript.usage
        self.transcript.usage = known + usage if known else usage


def _parsed(text: str) -> object:
    try:
        return orjson.loads(text or "{}")
    except orjson.JSONDecodeError:
        return text


def text_of(content: Any) -> str:
    """The text of a message's content, be it a string or a list of blocks."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(filter(None, (b if isinstance(b, str) else _block_text(b) for b in content)))
    return "" if content is None else _block_text(content) or orjson.dumps(content).decode()


def _block_text(block: object) -> str:
    text = block.get("text") if isinstance(block, dict) else None
    return text if isinstance(text, str) else ""
