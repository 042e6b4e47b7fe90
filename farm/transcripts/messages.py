"""The four model APIs' messages. Log readers and the gateway both build on these."""

from typing import Any

from farm.records.transcript import Role
from farm.records.usage import Usage
from farm.transcripts.builder import Builder, text_of

Json = dict[str, Any]
_NAMES: dict[Role, tuple[str, ...]] = {
    "user": ("user", "human", "customer"),
    "agent": ("assistant", "model", "ai", "agent", "bot", "chatbot", "gpt"),
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names}


def role_of(name: object) -> Role:
    return _ROLES.get(str(name).lower(), "context")


def add_anthropic(log: Builder, message: Json, role: Role | None = None) -> None:
    role = role or role_of(message.get("role"))
    content = message.get("content")
    for block in content if isinstance(content, list) else [{"type": "text", "text": text_of(content)}]:
        kind = block.get("type") or ""
        if kind == "text":
            log.say(role, block.get("text") or "")
        elif kind.endswith("tool_use"):
            log.call(block.get("id"), block.get("name"), block.get("input"))
        elif kind.endswith("tool_result"):
            step = log.result(block.get("tool_use_id"), text_of(block.get("content")), bool(block.get("is_error")))
            if step and step.tool == "Bash" and not step.is_error:
                step.exit_code = 0
        elif kind == "thinking":
            log.say("thought", block.get("thinking") or "")


def anthropic_usage(usage: Json) -> Usage:
    read, written = (usage.get(f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation"))
    return Usage(
        input_tokens=(usage.get("input_tokens") or 0) + read + written,
        cached_tokens=read,
        cache_write_tokens=written,
        cache_write_1h_tokens=(usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0,
        output_tokens=usage.get("output_tokens") or 0,
    )


def add_chat(log: Builder, message: Json) -> None:
    text = text_of(message.get("content"))
    if message.get("role") in ("tool", "function"):
        code = (message.get("extra") or {}).get("returncode")
        if not log.result(message.get("tool_call_id"), text, text.startswith("Error"), code):
            log.say("context", text)
        return
    log.say("thought", text_of(message.get("reasoning_content")))
    log.say(role_of(message.get("role")), text)
    single = [{"function": message["function_call"]}] if message.get("function_call") else []
    for call in message.get("tool_calls") or single:
        function = call.get("function") or call
        log.call(call.get("id"), function.get("name"), function.get("arguments", function.get("args")))


def openai_usage(usage: Json) -> Usage:
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_input_tokens")
    return Usage(
        input_tokens=usage.get("prompt_tokens") or usage.get("input_tokens") or 0,
        cached_tokens=cached or 0,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
        output_tokens=usage.get("completion_tokens") or usage.get("output_tokens") or 0,
    )


def add_response_item(log: Builder, item: Json) -> None:
    kind = item.get("type") or "message"
    if kind == "message":
        log.say(role_of(item.get("role")), text_of(item.get("content")))
    elif kind == "reasoning":
        log.say("thought", text_of(item.get("summary")))
    elif kind.endswith("_call"):
        arguments = {"input": item["input"]} if "input" in item else item.get("arguments", item.get("action"))
        log.call(item.get("call_id"), item.get("name") or kind.removesuffix("_call"), arguments)
        if "call_id" not in item:  # The provider ran it, and no result follows.
            log.open_calls.pop().answered = True
    elif kind.endswith("_output"):
        log.result(item.get("call_id"), text_of(item.get("output")))


def add_gemini(log: Builder, content: Json) -> None:
    for part in content.get("parts") or []:
        if call := part.get("functionCall"):
            log.call(call.get("id"), call.get("name"), call.get("args"))
        elif answer := part.get("functionResponse"):
            # The model often gives no id; the CLI then makes one up.
            known = any(step.call_id == answer.get("id") for step in log.open_calls)
            response = answer.get("response") or {}
            text = text_of(response.get("output", response.get("error", response)))
            log.result(answer.get("id") if known else None, text, "error" in response)
        else:
            log.say("thought" if part.get("thought") else role_of(content.get("role")), part.get("text") or "")
