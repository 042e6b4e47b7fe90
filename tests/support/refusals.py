"""What each provider refuses with a 400, by its SDK's types, its manual and its users' reports."""

import base64
import io
import json
import re

from PIL import Image
from pydantic import ValidationError

from support.sdks import mismatches, sdks

_REASONS = re.compile(r"gpt-([5-9]|\d\d)|o\d")
_NO_TOOLS_IN_CHAT = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9]|\d\d)")
_IMAGE_TYPES = {"image/png", "image/jpeg", "image/webp", "image/gif"}
_MEGABYTE = 1 << 20
_NOT_IN_OPENAI_SCHEMAS = {"allOf", "oneOf", "not", "if", "then", "else", "default", "dependentRequired"}
_NOT_IN_ANTHROPIC_SCHEMAS = {"minimum", "maximum", "exclusiveMinimum", "multipleOf", "minLength", "maxLength"}


def refusal(api, body, *, ours):
    """Why the provider would refuse a request, or None. Agent CLIs use beta fields, so only ours are checked whole."""
    found = list(_for_the_model(api, body))
    if ours:
        found += _type_mismatches(api, body) or _RULES[api](body)
    return found[0] if found else None


def reasons(model):
    return bool(_REASONS.match(str(model)))


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)


def _for_the_model(api, body):
    model = str(body.get("model"))
    if api == "chat" and "-codex" in model:
        yield "This model is only supported in v1/responses and not in v1/chat/completions."
    if api == "chat" and reasons(model) and "max_tokens" in body:
        yield "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
    if api == "chat" and _NO_TOOLS_IN_CHAT.match(model) and body.get("tools"):
        yield f"Function tools are not supported for {model} in /v1/chat/completions. Use /v1/responses."
    if api == "responses" and model.startswith("gpt-4") and "reasoning.encrypted_content" in body.get("include", ()):
        yield "Encrypted content is not supported with this model."


def _type_mismatches(api, body):
    if api == "gemini":
        return _gemini_mismatches(body)
    requests = {
        "anthropic": sdks().anthropic.MessageCreateParams,
        "chat": sdks().chat.CompletionCreateParams,
        "responses": sdks().responses.ResponseCreateParams,
    }
    return mismatches(body, requests[api])


def _gemini_mismatches(body):
    types = sdks().gemini
    known = {
        "contents": types.Content,
        "systemInstruction": types.Content,
        "tools": types.Tool,
        "generationConfig": types.GenerationConfig,
    }
    for name, value in body.items():
        if name not in known:
            return [f"{name} is unknown"]
        try:
            for item in value if isinstance(value, list) else [value]:
                known[name].model_validate_json(json.dumps(item))
        except ValidationError as error:
            return [f"{name}: {error}"]
    return [] if body.get("contents") else ["contents is not specified"]


def _chat(body):
    messages = body["messages"]
    for message in messages:
        if message.get("content") is None and not message.get("tool_calls"):
            yield "Invalid value for 'content': expected a string, got null."
    calls = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    yield from _unpaired(calls, [message["tool_call_id"] for message in messages if message["role"] == "tool"])
    yield from _data_urls(part["image_url"]["url"] for part in _of_type(messages, "image_url"))
    wanted = body.get("response_format", {}).get("json_schema", {})
    if wanted.get("strict"):
        yield from _strict_for_openai(wanted["schema"])


def _responses(body):
    items = body["input"]
    calls = [item["call_id"] for item in _of_type(items, "function_call")]
    yield from _unpaired(calls, [item["call_id"] for item in _of_type(items, "function_call_output")])
    thoughts = _of_type(items, "reasoning")
    if body.get("store") is False and not all(item.get("encrypted_content") for item in thoughts):
        yield "Item not found. Items are not persisted when `store` is set to false."
    if reasons(body["model"]) and len(thoughts) < len(calls):
        yield "An item of type 'function_call' was provided without its required 'reasoning' item."
    if body.get("max_output_tokens", 16) < 16:
        yield "Invalid 'max_output_tokens': expected a value >= 16."
    yield from _data_urls(part["image_url"] for part in _of_type(items, "input_image"))
    for wanted in (body.get("text", {}).get("format", {}), *body.get("tools", ())):
        if wanted.get("strict"):
            yield from _strict_for_openai(wanted.get("schema") or wanted["parameters"])


def _anthropic(body):
    messages = body["messages"]
    if not all(message["content"] for message in messages):
        yield "all messages must have non-empty content except for the optional final assistant message"
    if not all(block["text"].strip() for block in _of_type(messages, "text")):
        yield "text content blocks must contain non-whitespace text"
    for before, message in zip([{}, *messages], [*messages, {}], strict=True):
        calls = [block["id"] for block in _of_type(before, "tool_use")]
        yield from _unpaired(calls, [block["tool_use_id"] for block in _of_type(message, "tool_result")])
    if sum("cache_control" in part for part in objects_in(body)) > 4:
        yield "A maximum of 4 blocks with cache_control may be provided."
    if len(json.dumps(body)) > 32 * _MEGABYTE:
        yield "Request exceeds the maximum size."
    for source in _of_type(messages, "base64"):
        yield from _image(source["media_type"], source["data"], most_mb=5, most_pixels=8000)
    for part in _schemas_in(body.get("output_config", {}).get("format", {}).get("schema")):
        if unknown := part.keys() & _NOT_IN_ANTHROPIC_SCHEMAS:
            yield f"output_config.format.schema: {sorted(unknown)} is not supported"
        if part.get("type") == "object" and part.get("additionalProperties") is not False:
            yield "output_config.format.schema: 'additionalProperties' must be explicitly set to false"


def _gemini(body):
    contents = body["contents"]
    if not all(content.get("parts") for content in contents):
        yield "contents.parts must not be empty."
    if any(part == {"text": ""} for part in objects_in(contents)):
        yield "Unable to submit request because it must have a text parameter."
    for before, content in zip([{}, *contents], [*contents, {}], strict=True):
        calls = [part for part in before.get("parts", ()) if "functionCall" in part]
        results = [part["functionResponse"]["name"] for part in content.get("parts", ()) if "functionResponse" in part]
        yield from _unpaired([part["functionCall"]["name"] for part in calls], results)
        if calls and "thoughtSignature" not in calls[0]:
            yield "Function call is missing a thought_signature."
    if len(json.dumps(body)) > 20 * _MEGABYTE:
        yield "Request payload size exceeds the limit."
    for image in (part["inlineData"] for part in objects_in(contents) if "inlineData" in part):
        if image["mimeType"] == "image/gif":
            yield "Unsupported MIME type: image/gif"
        yield from _image(image["mimeType"], image["data"])


def _of_type(value, kind):
    return [part for part in objects_in(value) if part.get("type") == kind]


def _unpaired(calls, results):
    if sorted(calls) != sorted(results):
        yield f"Each tool call must be followed by its one result: the calls are {calls}, the results {results}."


def _data_urls(urls):
    for url in urls:
        media_type, _, data = url.removeprefix("data:").partition(";base64,")
        yield from _image(media_type, data)


def _image(media_type, data, most_mb=20, most_pixels=float("inf")):
    if len(data) > most_mb * _MEGABYTE:
        yield f"The image exceeds {most_mb} MB."
    try:
        with Image.open(io.BytesIO(base64.b64decode(data))) as image:
            image.load()
    except (OSError, ValueError):
        yield "Could not process image."
        return
    if media_type not in _IMAGE_TYPES or image.get_format_mimetype() != media_type:
        yield f"The image does not match the media type {media_type}, or that type is not supported."
    if max(image.size) > most_pixels:
        yield f"At least one of the image dimensions exceeds {most_pixels} pixels."


def _strict_for_openai(schema):
    if schema.get("type") != "object":
        yield "Invalid schema: the root must be of type 'object'."
    for part in _schemas_in(schema):
        if unknown := part.keys() & _NOT_IN_OPENAI_SCHEMAS:
            yield f"Invalid schema: {sorted(unknown)} is not permitted."
        if "$ref" in part and len(part) > 1:
            yield "Invalid schema: $ref cannot have other keywords."
        if not part.keys() & {"type", "$ref", "anyOf"}:
            yield "Invalid schema: it must have a 'type' key."
        if part.get("type") == "object" and part.get("additionalProperties") is not False:
            yield "Invalid schema: 'additionalProperties' is required to be supplied and to be false."
        if set(part.get("properties", ())) != set(part.get("required", ())):
            yield "Invalid schema: 'required' must hold every key in properties."


def _schemas_in(schema):
    """A schema and those within it. A property may have a keyword's name, so not every object is one."""
    if not isinstance(schema, dict):
        return
    yield schema
    named = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for part in (*named, *schema.get("anyOf", ()), schema.get("items")):
        yield from _schemas_in(part)


_RULES = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}
