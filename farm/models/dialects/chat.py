"""OpenAI's Chat Completions, which most other servers speak too."""

from collections.abc import Sequence

from farm.models.dialects.base import Image, Reply, Tool, after_last, without
from farm.records.transcript import Step
from farm.settings import ModelSettings
from farm.transcripts.messages import Json, add_chat, openai_usage

add = add_chat


def path(model: ModelSettings) -> str:
    return "/chat/completions"


def request(
    model: ModelSettings, system: str, messages: list[Json], tools: Sequence[Tool], schema: Json | None
) -> Json:
    limit = model.max_tokens_field or ("max_tokens" if model.base_url else "max_completion_tokens")
    body: Json = {"model": model.model, limit: model.max_tokens}
    body["messages"] = [{"role": "system", "content": system}, *messages]
    if tools:
        body["tools"] = [{"type": "function", "function": tool._asdict()} for tool in tools]
    if schema:
        wanted = {"name": "reply", "strict": True, "schema": schema}
        body["response_format"] = {"type": "json_schema", "json_schema": wanted}
    return body


def user(text: str, images: Sequence[Image] = ()) -> Json:
    shown = [{"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}} for kind, data in images]
    return {"role": "user", "content": [{"type": "text", "text": text}, *shown] if shown else text}


def results(calls: Sequence[tuple[Step, str]]) -> list[Json]:
    return [{"role": "tool", "tool_call_id": call.call_id, "content": text} for call, text in calls]


def read_reply(body: Json) -> Reply:
    choice = body["choices"][0]
    message = {"role": "assistant", "content": None} | {key: value for key, value in choice["message"].items() if value}
    finish = "refusal" if message.get("refusal") else choice.get("finish_reason")
    cut_off = finish if finish in ("length", "content_filter", "refusal") else None
    return Reply([message], openai_usage(body.get("usage") or {}), body.get("model"), cut_off)


def read_stream(events: list[Json]) -> Reply | None:
    choices = [choice for event in events for choice in event.get("choices") or []]
    finish = next((choice["finish_reason"] for choice in choices if choice.get("finish_reason")), None)
    if finish is None or any(event.get("error") for event in events):
        return None
    deltas = [choice.get("delta") or {} for choice in choices]
    calls: dict[int, Json] = {}
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or []):
        call = calls.setdefault(
            piece.get("index", 0), {"id": piece.get("id"), "function": {"name": "", "arguments": ""}}
        )
        for key in ("name", "arguments"):
            call["function"][key] += (piece.get("function") or {}).get(key) or ""
    message = {"content": "".join(delta.get("content") or "" for delta in deltas), "tool_calls": list(calls.values())}
    usage = next((event["usage"] for event in reversed(events) if event.get("usage")), None)
    whole = {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}
    return read_reply(whole | {"model": events[-1].get("model")})


def new_results(request: Json) -> list[Json]:
    return [message for message in after_last(request["messages"], "assistant") if message.get("role") == "tool"]


def confine(request: Json) -> Json:
    confined = without(request, "web_search_options", "plugins", "models", "tools")
    if tools := [tool for tool in request.get("tools") or [] if tool.get("type") in ("function", "custom")]:
        confined["tools"] = tools
    if request.get("stream"):
        confined["stream_options"] = {"include_usage": True}
    return confined
