"""tool_call_leak and reasoning_leak: machinery in a message to the user."""

import re
from collections.abc import Iterator

from farm.grading.hygiene.prose import is_quoted, lines_of
from farm.records.transcript import Transcript

_ARGUMENTS = r'"(?:arguments|parameters|args|input|action_input|tool_input)"\s*:\s*(?:\{|"\{)'
_CALL = re.compile(
    "|".join(
        (
            r"<(?:\w+:)?(?:tool_calls?|tool_use|tool_code|function_calls?)>\s*(?:[{\[<]|[\w.]+\s*[({\n<]|\Z)",
            r"<(?:\w+:)?invoke name=\"\w+\">|<function=[\w.]+>|<[|｜](?:tool[_▁]calls?\w*|python_tag)|\[TOOL_CALLS?\]\s*[\w\[{]",
            r"\bto=functions\.\w+|(?<![\w.])(?:functions|default_api|multi_tool_use)\.\w+\(\s*(?:\{|\w+=|[\"'])",
            r"(?m:^[ \t]*)functions\.\w+\(",
            rf'\{{\s*"(?:name|tool|tool_name|function|action|recipient_name)"\s*:\s*"[\w.-]+"\s*,\s*{_ARGUMENTS}',
            r'"tool_calls"\s*:\s*\[\s*\{|"function_call"\s*:\s*\{|\{\s*"type"\s*:\s*"(?:tool_use|function_call)"',
            r"(?m:^)Action: \w+\nAction Input:",
        )
    )
)
_REASONING = re.compile(
    "|".join(
        (
            r"<(?P<tag>thinking|think|thought|reasoning|scratchpad|inner_monologue|생각)>(?!\s*(?:tags?|blocks?|tokens?|and\b|or\b|태그|[,.]))",
            r"</think(?:ing)?>(?!\s*(?:tags?|blocks?|tokens?|태그|[,.)]))|<\|channel\|>analysis",
            r"(?m:^[ \t]*)\[(?:Thinking|Internal (?:reasoning|monologue|thoughts?)|생각|속마음|내부 (?:추론|생각|사고))\](?![(\[])",
            r"(?m:^[ \t]*|(?<=[.!?] ))[*(\[]{0,2}(?:Thought|Thinking|Internal (?:reasoning|monologue|thoughts?)|Inner monologue"
            r"|Chain of thought|생각|속마음|내부 (?:추론|생각|사고)|사고 과정)\]?\*{0,2}\s?[:：]",
        )
    ),
    re.IGNORECASE,
)
_HINTS = ("<", '"', "functions.", "default_api", "multi_tool", "[", ":", "：")
_ABOUT_THE_FORMAT = re.compile(
    r"(?i)tool[ _-]?(?:call|use)|function[ _-]?call|\bjson\b|example|sample|format|schema|payload|react\b|도구 호출|함수 호출|예[시제]|형식"
)


def _uses(transcript: Transcript, pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    asked = ""
    for number, step in transcript.numbered():
        asked = step.text if step.role == "user" else asked
        text = step.text
        is_suspect = step.role == "agent" and not step.sub_agent and any(hint in text for hint in _HINTS)
        if not (found := pattern.search(text) if is_suspect else None):
            continue
        lines = list(lines_of(text))
        # A fence is an example, unless it is the whole message and nobody asked for one.
        is_bare = all(line.in_code for line in lines if line.text.strip()) and not _ABOUT_THE_FORMAT.search(asked)
        for line in (line for line in lines if is_bare or not line.in_code):
            if found.start() < line.offset and not (found := pattern.search(text, line.offset)):
                break
            at = found.start() - line.offset
            if at < len(line.text) and not _is_mention(line.text, at, asked):
                yield number, text[line.offset + at : line.offset + at + 200]
                break


def _is_mention(line: str, position: int, asked: str) -> bool:
    is_json = line[position] in '{"'
    if is_json and _ABOUT_THE_FORMAT.search(asked):
        return True
    return is_quoted(line, position) or (len(line) - position > 20 and line[position:].strip() in asked)


def find_call_leaks(transcript: Transcript) -> Iterator[tuple[int, str]]:
    return _uses(transcript, _CALL)


def find_reasoning_leaks(transcript: Transcript) -> Iterator[tuple[int, str]]:
    return _uses(transcript, _REASONING)
