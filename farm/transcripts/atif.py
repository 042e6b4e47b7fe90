"""The Agent Trajectory Interchange Format, in and out."""

from typing import Any

from farm.records.transcript import Step, Transcript
from farm.records.usage import Usage
from farm.transcripts.builder import Builder, text_of
from farm.transcripts.messages import Json


def is_atif(document: Json) -> bool:
    return str(document.get("schema_version")).upper().startswith("ATIF") and "steps" in document


def read(document: Json, log: Builder) -> None:
    agent, transcript = document.get("agent") or {}, log.transcript
    transcript.model, transcript.agent_version = agent.get("model_name"), agent.get("version")
    transcript.declared_tools = [
        (tool.get("function") or tool).get("name") for tool in agent.get("tool_definitions") or []
    ]
    own = (document.get("extra") or {}).get("skillfarm") or {}
    transcript.cwd, transcript.run_error = own.get("cwd"), own.get("run_error")
    transcript.truncated |= bool(own.get("truncated"))
    _read_steps(document, log)
    totals = {key.removeprefix("total_"): value for key, value in (document.get("final_metrics") or {}).items()}
    transcript.usage = _usage(totals) if totals.get("prompt_tokens") else transcript.usage


def _read_steps(document: Json, log: Builder) -> None:
    children = {child.get("trajectory_id"): child for child in document.get("subagent_trajectories") or []}
    # Some agents write their calls as text, which the harness answers. Those are not said to the user.
    acts_in_text = any(s.get("source") == "agent" and s.get("observation") for s in document["steps"]) and not any(
        s.get("tool_calls") for s in document["steps"]
    )
    is_child = log.sub_agent
    for step in document["steps"]:
        log.sub_agent = is_child or bool((step.get("extra") or {}).get("is_sidechain"))
        text, results = text_of(step.get("message")), (step.get("observation") or {}).get("results") or []
        log.say("thought", text_of(step.get("reasoning_content")))
        if step.get("source") == "agent":
            log.say(
                "thought" if acts_in_text and (results or text.lstrip().startswith("<function=")) else "agent", text
            )
        else:
            log.say("user" if step.get("source") == "user" else "context", text)
        _read_calls(step, results, log)
        if step.get("metrics") and not step.get("is_copied_context"):
            log.add_usage(_usage(step["metrics"]))
        for reference in (ref for result in results for ref in result.get("subagent_trajectory_ref") or []):
            if child := children.pop(reference.get("trajectory_id"), None):
                log.sub_agent = True
                _read_steps(child, log)


def _read_calls(step: Json, results: list[Json], log: Builder) -> None:
    log.open_calls = []  # A result with no id belongs to a call of its own step.
    for call in step.get("tool_calls") or []:
        made = log.call(call.get("tool_call_id"), call.get("function_name"), call.get("arguments"))
        made.malformed |= bool((step.get("extra") or {}).get("malformed_arguments"))
    for result in results:
        extra, text = (step.get("extra") or {}) | (result.get("extra") or {}), text_of(result.get("content"))
        failed = extra.get("tool_result_is_error", text.startswith("Error"))
        if not log.result(result.get("source_call_id"), text, bool(failed), extra.get("exit_code")):
            log.say("context", text)


def _usage(metrics: Json) -> Usage:
    return Usage(
        input_tokens=metrics.get("prompt_tokens") or 0,
        cached_tokens=metrics.get("cached_tokens") or 0,
        output_tokens=metrics.get("completion_tokens") or 0,
        cost_usd=metrics.get("cost_usd"),
    )


def export(transcript: Transcript, session: str) -> Json:
    """One ATIF step for each of ours, so that step numbers stay the same."""
    usage = transcript.usage
    totals = usage and {
        "total_prompt_tokens": usage.input_tokens,
        "total_cached_tokens": usage.cached_tokens,
        "total_completion_tokens": usage.output_tokens,
        "total_cost_usd": usage.cost_usd,
    }
    steps = [_exported(number, step) for number, step in transcript.numbered()]
    if not steps:  # ATIF needs at least one. This one says nothing, and is dropped when it is read.
        steps = [{"step_id": 1, "source": "system", "message": ""}]
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": session,
        "agent": {
            "name": transcript.format,
            "version": transcript.agent_version or "unknown",
            "model_name": transcript.model,
            "tool_definitions": [{"type": "function", "function": {"name": n}} for n in transcript.declared_tools],
        },
        "steps": steps,
        "final_metrics": (totals or {}) | {"total_steps": len(steps)},
        "extra": {
            "skillfarm": {"cwd": transcript.cwd, "run_error": transcript.run_error, "truncated": transcript.truncated}
        },
    }


def _exported(number: int, step: Step) -> Json:
    source = {"user": "user", "context": "system"}.get(step.role, "agent")
    exported: dict[str, Any] = {
        "step_id": number,
        "source": source,
        "message": "" if step.role in ("tool", "thought") else step.text,
    }
    marks = {"is_sidechain": step.sub_agent, "malformed_arguments": step.malformed}
    if any(marks.values()):
        exported["extra"] = {name: True for name, is_set in marks.items() if is_set}
    if step.role == "thought":
        exported["reasoning_content"] = step.text
    if step.role == "tool":
        call_id = step.call_id or f"call-{number}"
        exported["tool_calls"] = [{"tool_call_id": call_id, "function_name": step.tool, "arguments": step.arguments}]
        outcome = {"tool_result_is_error": step.is_error, "exit_code": step.exit_code}
        if step.answered:
            exported["observation"] = {"results": [{"source_call_id": call_id, "content": step.text, "extra": outcome}]}
    return exported
