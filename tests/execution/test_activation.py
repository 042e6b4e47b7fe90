"""Whether a skill is loaded: trigger tests, `invoke` and `expected_skill`."""

import pytest

from execution.kit import ADD_UP, ONCE, SAYS_DONE, by, statuses
from support.model import all_strings


def test_triggers_run_among_the_siblings_and_stop_at_the_choice(project, model):
    wanted = {"taken": True, "stolen": True, "ignored": True, "left": False, "passed-on": False, "grabbed": False}
    project.skill("pdf", cases=[{"id": k, "prompt": f"<{k}>", "should_trigger": v} for k, v in wanted.items()])
    project.skill("scanner")
    project.use_model(model)
    for prompt, skill in {"taken": "pdf", "stolen": "scanner", "passed-on": "scanner", "grabbed": "pdf"}.items():
        model.script(f"<{prompt}>", skill, "touch too-far")

    trials = by("case", project.run("skills/pdf", *ONCE))

    assert statuses(trials) == {
        **dict.fromkeys(("taken", "left", "passed-on"), "pass"),
        **dict.fromkeys(("stolen", "ignored", "grabbed"), "fail"),
    }
    assert trials["stolen"]["other_skills_loaded"] == ["scanner"]
    assert "went to scanner" in trials["stolen"]["reason"]
    assert len(model.agent_requests) == len(wanted)
    assert "Handles scanner work." in all_strings(model.agent_requests[0])


@pytest.mark.parametrize("command", ["exit 1", "echo 'Error: not logged in'"])
def test_an_agent_that_crashes_or_shows_no_choice_never_passes_a_negative_test(project, model, command):
    project.skill("pdf", cases=[{"prompt": "Bake a cake.", "should_trigger": False}])
    project.use_model(model)
    project.configure(run={"runtime": "command", "command": command})

    done = project.run(*ONCE)

    assert (done.code, done.trial["status"]) == (3, "error")


def test_a_case_cannot_pass_without_its_skill_unless_that_is_forced(project, model):
    variants = {"unread": {}, "forced": {"invoke": "forced"}, "manual": {"front": "disable-model-invocation: true\n"}}
    for name, options in variants.items():
        project.adder(name, guide=f"The guide of {name}. Run `python3 scripts/add.py <file> > sum.txt`.", **options)
        model.scripts[f"Add up {name}."] = [ADD_UP.replace("{skill}", f".agents/skills/{name}")]
    project.use_model(model)

    trials = by("skill", project.run(*ONCE))

    assert {name: (t["status"], t["loaded"], t["final"]) for name, t in trials.items()} == {
        "unread": ("fail", False, True),
        "forced": ("pass", True, True),
        "manual": ("pass", True, True),
    }
    sent = all_strings(model.agent_requests)
    assert [f"The guide of {name}." in sent for name in variants] == [False, True, True]


def test_the_sibling_that_a_case_expects_is_installed_whole(project, model):
    cases = [
        {"id": name, "prompt": f"<{name}>", "expected_skill": skill, "assertions": [SAYS_DONE]}
        for name, skill in (("routed", "scanner"), ("kept", "scanner"), ("unknown", "no-such-skill"))
    ]
    project.skill("pdf", cases=cases)
    project.skill("scanner", files={"scan.sh": "echo scanned"})
    project.use_model(model)
    model.script("<routed>", "scanner", "sh {skill}/scan.sh")
    model.script("<kept>", "pdf")

    trials = by("case", project.run("skills/pdf", *ONCE))

    assert statuses(trials) == {"routed": "pass", "kept": "fail", "unknown": "error"}
    assert ".agents/skills/scanner/scan.sh" in project.bundle(trials["routed"])["workspace"]
    assert trials["unknown"]["blame"] == "eval"
