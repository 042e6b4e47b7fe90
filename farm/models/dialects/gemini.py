"""Google's Gemini API."""

from collections.abc import Sequence
from itertools import groupby

from farm.models.dialects.base import Image, Reply, Tool, after_last, without
from farm.records.transcript import Step
from farm.records.usage import Usage
from farm.settings import ModelSettings
from farm.transcripts.messages import Json, add_gemini

add = add_gemini


def path(model: ModelSettings) -> str:
    return f"/v1beta/models/{model.model}:generateContent"


def request(
    model: ModelSettings, system: str, messages: list[Json], tools: Sequence[Tool], schema: Json | None
) -> Json:
    config: Json = {"maxOutputTokens": model.max_tokens}
    body: Json = {"systemInstruction": {"parts": [{"text": system}]}, "contents": messages, "generationConfig": config}
    if tools:
        body["tools"] = [{"functionDeclarations": [tool._asdict() for tool in tools]}]
    if schema:
        config |= {"responseMimeType": "application/json", "responseJsonSchema": schema}
    return body


def user(text: str, images: Sequence[Image] = ()) -> Json:
    shown = [{"inlineData": {"mimeType": kind, "data": data}} for kind, data in images]
    return {"role": "user", "parts": [{"text": text}, *shown]}


def results(calls: Sequence[tuple[Step, str]]) -> list[Json]:
    answers = [
        {"name": call.tool, "response": {"output": text}} | ({"id": call.call_id} if call.call_id else {})
        for call, text in calls
    ]
    return [{"role": "user", "parts": [{"functionResponse": answer} for answer in answers]}]


def read_reply(body: Json) -> Reply:
    candidate = body["candidates"][0]
    counts, finish = body.get("usageMetadata") or {}, candidate.get("finishReason")
    usage = Usage(
        input_tokens=counts.get("promptTokenCount", 0),
        cached_tokens=counts.get("cachedContentTokenCount", 0),
        output_tokens=counts.get("candidatesTokenCount", 0) + counts.get("thoughtsTokenCount", 0),
    )
    message = {"role": "model", "parts": (candidate.get("content") or {}).get("parts") or []}
    return Reply([message], usage, body.get("modelVersion"), None if finish in (None, "STOP") else finish)


def read_stream(events: list[Json]) -> Reply | None:
    candidates = [event["candidates"][0] for event in events if event.get("candidates")]
    finish = next((candidate["finishReason"] for candidate in candidates if candidate.get("finishReason")), None)
    if finish is None:
        return None
    parts: list[Json] = []
    pieces = (part for candidate in candidates for part in (candidate.get("content") or {}).get("parts") or [])
    for (is_text, thought), run in groupby(pieces, lambda part: ("text" in part, bool(part.get("thought")))):
        alike = list(run)
        parts += [{"text": "".join(part["text"] for part in alike), "thought": thought}] if is_text else alike
    return read_reply(events[-1] | {"candidates": [{"content": {"parts": parts}, "finishReason": finish}]})


def new_results(request: Json) -> list[Json]:
    parts = [part for content in after_last(request["contents"], "model") for part in content.get("parts") or []]
    return [{"role": "user", "parts": [part for part in parts if "functionResponse" in part]}]


def confine(request: Json) -> Json:
    declared = [tool["functionDeclarations"] for tool in request.get("tools") or [] if "functionDeclarations" in tool]
    return without(request, "tools") | ({"tools": [{"functionDeclarations": d} for d in declared]} if declared else {})
