"""A scripted reply in each model API's form: the whole body, and the same as a stream of events."""

import json
from dataclasses import dataclass


@dataclass
class Move:
    text: str = ""
    tool: str = ""
    arguments: object = None
    number: int = 0


def chat(move):
    call = {
        "id": f"c{move.number}",
        "type": "function",
        "function": {"name": move.tool, "arguments": json.dumps(move.arguments)},
    }
    message = (
        {"role": "assistant", "tool_calls": [call | {"index": 0}]}
        if move.tool
        else {"role": "assistant", "content": move.text}
    )
    finish = "tool_calls" if move.tool else "stop"
    usage = {"prompt_tokens": 400, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 300}}
    common = {"id": f"r{move.number}", "model": "scripted", "created": 0}
    whole = common | {"choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage}
    return whole, [
        common | {"choices": [{"index": 0, "delta": message}]},
        common | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage},
    ]


def anthropic(move):
    if move.tool:
        empty = {"type": "tool_use", "id": f"toolu_c{move.number}", "name": move.tool, "input": {}}
        block, delta = (
            empty | {"input": move.arguments},
            {"type": "input_json_delta", "partial_json": json.dumps(move.arguments)},
        )
    else:
        empty = {"type": "text", "text": ""}
        block, delta = empty | {"text": move.text}, {"type": "text_delta", "text": move.text}
    stop = {"stop_reason": "tool_use" if move.tool else "end_turn"}
    usage = {"input_tokens": 100, "cache_read_input_tokens": 300, "output_tokens": 10}
    start = {"id": f"msg_r{move.number}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    return start | stop | {"content": [block], "usage": usage}, [
        {"type": "message_start", "message": start | {"usage": usage | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]


def responses(move):
    if isinstance(move.arguments, str):
        item = {"type": "custom_tool_call", "call_id": f"c{move.number}", "name": move.tool, "input": move.arguments}
    elif move.tool:
        item = {
            "type": "function_call",
            "call_id": f"c{move.number}",
            "name": move.tool,
            "arguments": json.dumps(move.arguments),
        }
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": move.text}]}
    usage = {
        "input_tokens": 400,
        "output_tokens": 10,
        "total_tokens": 410,
        "input_tokens_details": {"cached_tokens": 300},
    }
    whole = {"id": f"r{move.number}", "model": "scripted", "status": "completed", "output": [item], "usage": usage}
    return whole, [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": whole},
    ]


def gemini(move):
    part = {"functionCall": {"name": move.tool, "args": move.arguments}} if move.tool else {"text": move.text}
    content = {"content": {"role": "model", "parts": [part]}}
    usage = {"promptTokenCount": 400, "cachedContentTokenCount": 300, "candidatesTokenCount": 10}
    common = {"modelVersion": "scripted", "usageMetadata": usage}
    end = {"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": "STOP"}
    return common | {"candidates": [content | {"finishReason": "STOP"}]}, [
        {"candidates": [content]},
        common | {"candidates": [end]},
    ]


def encoder_for(path):
    endings = {"/chat/completions": chat, "/messages": anthropic, "/responses": responses, "enerateContent": gemini}
    return next((encode for ending, encode in endings.items() if path.partition("?")[0].endswith(ending)), None)
