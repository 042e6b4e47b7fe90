"""evals/evals.json in its many dialects, and trigger sets. These are other tools' files: unknown keys are let be."""

import re
from typing import Any

from farm.errors import InputError
from farm.inputs import validate
from farm.records.assertions import Assertion
from farm.records.base import Record
from farm.records.contract import Case
from farm.skills.contracts.common import ContractFile, read_cases, settle_assertions

_LISTS = ("evals", "cases", "test_cases", "tests", "queries")
_PROMPTS = ("prompt", "question", "task", "query", "input")
_EXPECTED = ("expected_output", "ground_truth", "expected_outcome", "expected")
_CHECKS = ("assertions", "expectations", "expected_behavior", "checks")
_PROSE = ("text", "description", "assertion", "check", "name")
# Under these types `text` is the thing to find. Put to a judge, "not_contains" would turn into its opposite.
_LITERAL_KIND = re.compile(r"(?:(?:file|answer|output)_)?(?:not_)?contains")
ALL_FIXTURES = "*"


class _Holder(Record):
    assertion: Assertion


def is_trigger_set(data: object) -> bool:
    entries = _entries(data)
    return bool(entries) and all(isinstance(e, dict) and "should_trigger" in e for e in entries or [])


def read_evals(data: object, source: str, id_prefix: str = "") -> ContractFile:
    entries = _entries(data)
    if entries is None:
        raise InputError(f'{source}: no cases found; put a list under "evals", each with a "prompt"')
    top = data if isinstance(data, dict) else {}
    defaults = top["defaults"] if isinstance(top.get("defaults"), dict) else {}

    def read(entry: object, index: int) -> Case:
        if not isinstance(entry, dict):
            raise InputError(f'{source}: case {index + 1}: should be an object with a "prompt"')
        return _case(defaults | entry, f"{id_prefix}{index + 1}", source, f"case {index + 1}")

    name = _first(top, ("skill_name", "skill"))
    threshold = top.get("pass_threshold")
    return ContractFile(
        cases=read_cases(entries, read, "evals.json", source),
        skill_name=name if isinstance(name, str) else None,
        pass_threshold=threshold if isinstance(threshold, int | float) and 0 <= threshold <= 1 else None,
    )


def _entries(data: object) -> list[Any] | None:
    if not isinstance(data, dict):
        return data if isinstance(data, list) else None
    lists = [data[key] for key in _LISTS if isinstance(data.get(key), list)]
    if lists:
        return [entry for entries in lists for entry in entries]
    return [data] if _first(data, _PROMPTS) else None


def _first(entry: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((entry[key] for key in keys if entry.get(key) not in (None, "")), None)


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def _case(entry: dict[str, Any], default_id: str, source: str, place: str) -> Case:
    prompt = _first(entry, _PROMPTS)
    if not isinstance(prompt, str):
        raise InputError(f'{source}: {place}: has no prompt; add "prompt"')
    expected = "\n".join(item for item in _as_list(_first(entry, _EXPECTED)) if isinstance(item, str))
    checks = [_assertion(check, source, place) for key in _CHECKS for check in _as_list(entry.get(key)) if check]
    assertions = settle_assertions(checks, expected)
    wanted = [name for key in ("expected_skill", "acceptable_skills") for name in _as_list(entry.get(key))]
    about_choice = "should_trigger" in entry or "expected_skill" in entry
    # NVIDIA's dialect, known by these keys, stages all of evals/files/ for a case that lists none.
    implied_files = [ALL_FIXTURES] if "expected_skill" in entry or "question" in entry else []
    written_id = _first(entry, ("id", "name"))
    fields = {
        "id": default_id if written_id is None else str(written_id),
        "prompt": prompt,
        "tier": "evals.json",
        "kind": "trigger" if about_choice and not assertions else "task",
        "source": source,
        "expected": expected,
        "files": _as_list(entry.get("files", implied_files)),
        "run": _as_list(entry.get("run")),
        "follow_ups": _as_list(entry.get("follow_ups")),
        "assertions": assertions,
        "invoke": "forced" if entry.get("force_skill_invocation") else entry.get("invoke"),
        "should_trigger": entry.get("should_trigger", entry.get("expected_skill", True) is not None),
        "expected_skills": wanted,
        "pass_threshold": entry.get("pass_threshold"),
        "needs": {"timeout_s": _first(entry, ("timeout_s", "timeout_sec"))},
    }
    return validate(Case, fields, source, place)


def _assertion(check: object, source: str, place: str) -> Assertion | str:
    if isinstance(check, str):
        return check
    if not isinstance(check, dict):
        raise InputError(f"{source}: {place}: an assertion should be text or an object, not {check!r:.40}")
    prose, name = _first(check, _PROSE), _first(check, ("id", "name"))
    shared = {"id": "" if name is None or name == prose else name}
    if typed := _typed(check):
        try:
            described = shared | typed | {"description": "" if prose is None or prose == typed.get("text") else prose}
            return validate(_Holder, {"assertion": described}, source, place).assertion
        except InputError:
            if prose is None:  # With prose, a pattern that RE2 refuses can still go to the judge.
                raise
    if not isinstance(prose, str):
        raise InputError(f'{source}: {place}: cannot tell what {check!r:.80} asserts; give it a "text"')
    judged = shared | {"type": "judge", "text": prose, "negate": check.get("negate") or False}
    return validate(_Holder, {"assertion": judged}, source, place).assertion


def _typed(check: dict[str, Any]) -> dict[str, Any] | None:
    """A `type` alone does not make a check deterministic: it must also carry something to match."""
    kind = re.sub(r"[^a-z]+", "_", str(_first(check, ("type", "kind")) or "").lower())
    negated = not {"not", "no", "absent", "excludes"}.isdisjoint(kind.split("_")) or check.get("negate") or False
    path, pattern = _first(check, ("path", "file")), _first(check, ("pattern", "regex"))
    phrase = _first(check, ("phrase", "substring", "value"))
    if _LITERAL_KIND.fullmatch(kind) and phrase is None and pattern is None:
        phrase = check.get("text")
    typed: dict[str, Any]
    if kind in ("script_invoked", "command_succeeded") and (command := _first(check, ("script", "command", "path"))):
        typed = {"type": "command_succeeded", "command": command}
    elif kind == "command_succeeded" and pattern:
        typed = {"type": "command_succeeded", "pattern": pattern}
    elif path and "exist" in kind:
        typed = {"type": "file_exists", "path": path}
    elif not re.search("contain|match|regex|pattern|exclude", kind) or (pattern is None and phrase is None):
        return None
    elif pattern is not None or re.search("regex|matches", kind):
        typed = {"type": "file_matches" if path else "answer_matches", "pattern": pattern or phrase}
    elif "icontains" in kind or check.get("case_sensitive") is False:
        typed = {"type": "file_matches" if path else "answer_matches", "pattern": f"(?i)\\Q{phrase}\\E"}
    else:
        typed = {"type": "file_contains" if path else "answer_contains", "text": phrase}
    return typed | {"negate": negated} | ({"path": path} if typed["type"].startswith("file") else {})
