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


def test_a_skill_is_loaded_by_whatever_shows_its_guide(project, model):
    path = ".agents/skills/pdf/SKILL.md"
    shows = {
        "quiet": f"cat {path} 2>/dev/null",
        "loop": f'while read -r line; do echo "$line"; done < {path}',
        "json": f"python3 -c \"import json; print(json.dumps(open('{path}').read()))\"",
    }
    hides = {"discarded": f"cat {path} >/dev/null", "listed": f"head -3 {path}"}
    cases = [{"id": name, "prompt": f"<{name}>", "should_trigger": name in shows} for name in shows | hides]
    project.skill("pdf", cases=cases)
    project.skill("scanner")
    project.use_model(model)
    for name, command in (shows | hides).items():
        model.scripts[f"<{name}>"] = [command]

    trials = by("case", project.run("skills/pdf", *ONCE))

    assert statuses(trials) == dict.fromkeys(shows | hides, "pass")
    assert not any(trial["other_skills_loaded"] for trial in trials.values())
    assert len(model.agent_requests) == len(shows) + 2 * len(hides)


@pytest.mark.parametrize(
    ("prompt", "is_loaded"),
    [("/pdf these.", True), ("$pdf, please.", True), ("/pdf/a.txt is odd.", False), ("/pdfs these.", False)],
)
def test_the_builtin_agent_loads_a_skill_whose_name_starts_the_prompt(project, model, prompt, is_loaded):
    project.skill("pdf", "Mind the periwinkle.", cases=[{"prompt": prompt, "assertions": [SAYS_DONE]}])
    project.use_model(model)

    trial = project.run(*ONCE).trial

    assert (trial["loaded"], "periwinkle" in all_strings(model.agent_requests)) == (is_loaded, is_loaded)
