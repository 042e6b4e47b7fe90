"""Whose words are whose: the real agent CLIs with sub-agents, forks and compaction."""

import re

import httpx
import pytest

from execution.kit import ADD_UP, ONCE, calls
from execution.test_agent_clis import CLIS, GUIDE, use
from support.model import Call, Say

pytestmark = pytest.mark.slow

TASK = {"description": "Add", "prompt": "<delegated>"}
DELEGATE = {
    "claude-code": Call("Agent", TASK),
    "codex": Call("spawn_agent", {"message": "<delegated>", "task_name": "child"}),
    "gemini-cli": Call("invoke_agent", {"agent_name": "generalist", "prompt": "<delegated>"}),
    "opencode": Call("task", TASK | {"subagent_type": "general"}),
}
REPORTS = {"assertions": [{"type": "answer_contains", "text": "CHILD-REPORT"}], "should_trigger": None}
WAIT_FOR_CHILD = "until [ -e child-ran ]; do sleep 0.1; done; sleep 1; echo parent"


def relay(site, model, change):
    """Makes the site a model: the scripted one, with the text of each reply changed."""

    def answer(visit):
        headers = {name: value for name, value in visit.headers.items() if name.lower() != "host"}
        reply = httpx.post(model.url + visit.path, content=visit.body, headers=headers, trust_env=False)
        visit.send_response(reply.status_code)
        visit.send_header("content-type", reply.headers["content-type"])
        visit.end_headers()
        visit.wfile.write(change(reply.text).encode())

    site.answer = answer
    return site


def in_namespace(reply):
    return re.sub(r'"name": ?"spawn_agent"', r'\g<0>, "namespace": "collaboration"', reply)


def said(project, trial, *, sub_agent):
    steps = project.bundle(trial)["transcript"]["steps"]
    return [step["text"] for step in steps if step["role"] == "agent" and step["sub_agent"] == sub_agent]


def delegating(project, model, site, runtime, case):
    changes = {"model": "gpt-6.3-astra"} if runtime == "codex" else {}
    use(project, relay(site, model, in_namespace), runtime, **changes)
    project.adder(case=case)
    report = Say("CHILD-REPORT")
    if runtime == "gemini-cli":
        report = Call("complete_task", {"result": {"response": "CHILD-REPORT"}})
    if runtime == "codex":  # Its child starts with a copy of the parent's history.
        model.scripts["Message Type: NEW_TASK\nTask name: /root/child"] = ["touch child-ran; echo child"] * 2 + [report]
    model.scripts["Add up adder."] = [DELEGATE[runtime], WAIT_FOR_CHILD, Say("First."), Say("Second.")]
    model.scripts["<delegated>"] = ["touch child-ran; echo child", report]


@pytest.mark.parametrize("runtime", CLIS)
def test_a_sub_agents_words_are_not_the_answer_and_its_results_are_its_own(project, model, site, runtime):
    delegating(project, model, site, runtime, REPORTS | {"follow_ups": ["And now?"]})

    trial = project.run(*ONCE).trial

    assert [result["final"] for result in trial["assertions"]] == [False], trial
    shell = [step for step in calls(project, trial) if step["exit_code"] == 0 or step["tool"] == "bash"]
    assert {(step["text"].strip(), step["sub_agent"]) for step in shell} == {("child", True), ("parent", False)}
    assert said(project, trial, sub_agent=False)[:2] == ["First.", "Second."]
    assert said(project, trial, sub_agent=True) == ([] if runtime == "gemini-cli" else ["CHILD-REPORT"])


def test_a_replay_gives_a_background_sub_agent_its_own_replies(project, model, site):
    delegating(project, model, site, "claude-code", REPORTS)
    project.run("--record", *ONCE)
    model.stop()

    trial = project.run("--replay", *ONCE).trial

    assert said(project, trial, sub_agent=True) == ["CHILD-REPORT"], trial


def test_a_skill_that_claude_code_runs_in_a_fork_is_a_sub_agent(project, model):
    use(project, model, "claude-code")
    project.adder(guide=GUIDE, front="context: fork\n", case=REPORTS)
    model.scripts["Add up adder."] = [Call("Skill", {"skill": "adder"}), Say("First.")]
    model.scripts["periwinkle"] = ["echo child", Say("CHILD-REPORT")]

    trial = project.run(*ONCE).trial

    assert said(project, trial, sub_agent=True) == ["CHILD-REPORT"], trial
    assert [result["final"] for result in trial["assertions"]] == [False]


def test_a_second_claude_code_that_a_command_starts_is_a_sub_agent(project, model):
    use(project, model, "claude-code")
    project.adder(case=REPORTS, files={"ask.sh": "claude -p '<delegated>' </dev/null >/dev/null"})
    model.scripts["Add up adder."] = ["sh {home}/skills/adder/ask.sh", Say("First.")]
    model.scripts["<delegated>"] = [Say("CHILD-REPORT")]

    trial = project.run(*ONCE).trial

    assert said(project, trial, sub_agent=True) == ["CHILD-REPORT"], calls(project, trial)
    assert said(project, trial, sub_agent=False) == ["First."]


@pytest.mark.parametrize("runtime", ["claude-code", "codex"])
def test_compaction_loses_no_result_and_its_summary_is_not_the_answer(project, model, site, runtime):
    def fill_context(reply):
        return re.sub(r'("(?:input|total)_tokens": ?)\d+', r"\g<1>985000", reply) if "echo full" in reply else reply

    use(project, relay(site, model, fill_context), runtime)
    project.adder(case=REPORTS)
    project.configure(budget={"trial_usd": 100, "run_usd": 100})
    model.scripts["Respond with TEXT ONLY"] = [Say("<summary>CHILD-REPORT</summary>")] * 9
    model.scripts["CHILD-REPORT"] = model.scripts["Untitled"] = [Say("After.")] * 9
    model.scripts["Add up adder."] = [ADD_UP.replace("{skill}", "{home}/skills/adder"), "true", "echo full; exit 3"]

    trial = project.run(*ONCE).trial

    assert [step["exit_code"] for step in calls(project, trial)] == [0, 0, 3], trial
    assert said(project, trial, sub_agent=False) == ["After."]
