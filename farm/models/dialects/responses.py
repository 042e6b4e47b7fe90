"""OpenAI's Responses API, which Codex speaks."""

from itertools import takewhile

from farm.models.dialects.base import Reply, without
from farm.transcripts.messages import Json, add_response_item, openai_usage

add = add_response_item
_RUN_BY_THE_AGENT = ("function", "custom", "namespace", "local_shell", "apply_patch", "tool_search")


def read_reply(body: Json) -> Reply:
    unfinished = body.get("status") in ("incomplete", "failed")
    cut_off = str((body.get("incomplete_details") or {}).get("reason", body["status"])) if unfinished else None
    return Reply(list(body["output"]), openai_usage(body.get("usage") or {}), body.get("model"), cut_off)


def read_stream(events: list[Json]) -> Reply | None:
    last = next((e for e in events if e.get("type") in ("response.completed", "response.incomplete")), None)
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    return read_reply(last["response"] | {"output": items or last["response"].get("output", [])}) if last else None


def new_results(request: Json) -> list[Json]:
    items = request["input"] if isinstance(request.get("input"), list) else []
    since_call = takewhile(lambda item: not str(item.get("type")).endswith("_call"), reversed(items))
    return [item for item in since_call if str(item.get("type")).endswith("_output")][::-1]


def confine(request: Json) -> Json:
    confined = _own_tools(without(request, "background", "prompt"))
    if isinstance(request.get("input"), list):  # Newer models have their tools declared here.
        confined["input"] = [_own_tools(item) for item in request["input"]]
    return confined


def _own_tools(holder: Json) -> Json:
    if not isinstance(holder.get("tools"), list):
        return holder
    return holder | {"tools": [_own_tools(tool) for tool in holder["tools"] if tool.get("type") in _RUN_BY_THE_AGENT]}
