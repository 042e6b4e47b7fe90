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
        model.script(f"<{prompt}>", skill, *(["touch too-far"] if skill == "pdf" else []))

    trials = by("case", project.run("skills/pdf", *ONCE))

    assert statuses(trials) == {
        **dict.fromkeys(("taken", "left", "passed-on"), "pass"),
        **dict.fromkeys(("stolen", "ignored", "grabbed"), "fail"),
    }
    assert trials["stolen"]["other_skills_loaded"] == ["scanner"]
    assert "went to scanner" in trials["stolen"]["reason"]
    assert len(model.agent_requests) == len(wanted) + 2  # An agent goes on after loading a sibling.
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


def test_a_sibling_that_is_read_before_every_task_decides_no_trigger_test(project, model):
    wanted = {"taken": {"should_trigger": True}, "grabbed": {"should_trigger": False}}
    wanted |= {"left": {"should_trigger": False}, "routed": {"expected_skill": "scanner"}}
    project.skill("pdf", cases=[{"id": name, "prompt": f"<{name}>"} | keys for name, keys in wanted.items()])
    project.skill("scanner", "Scan each page."), project.skill("rules", "Mind the house rules.")
    project.use_model(model)
    reads = {name: f"cat .agents/skills/{name}/SKILL.md" for name in ("pdf", "scanner", "rules")}
    first = [*["true"] * 5, reads["rules"], *["true"] * 5]
    then = {"taken": [reads["pdf"]], "grabbed": [reads["pdf"]], "routed": [reads["pdf"], reads["scanner"]]}
    for name in wanted:
        model.scripts[f"<{name}>"] = [*first, *then.get(name, ["true"] * 5), "touch too-far"]

    trials = by("case", project.run("skills/pdf", *ONCE))

    assert statuses(trials) == {"taken": "pass", "grabbed": "fail", "left": "pass", "routed": "pass"}
    assert not any("too-far" in project.bundle(trial)["workspace"] for trial in trials.values())


def test_a_case_that_speaks_of_a_sibling_gets_it_and_the_judge_says_whether_it_may_take_over(project, model):
    outcomes = {"defers": "Defers to the scanner skill.", "in-passing": "Merges them, with no scanner."}
    cases = [
        {"id": k, "prompt": f"<{k}>", "expected_outcome": v, "assertions": [SAYS_DONE]} for k, v in outcomes.items()
    ]
    project.skill("pdf", cases=cases), project.skill("scanner", "Scan each page."), project.skill("other")
    project.use_model(model, judge=True)
    for name in outcomes:
        model.script(f"<{name}>", "scanner")
    agreeable = model.judge

    def judge(text):
        ruling = agreeable(text)
        for answer in ruling["answers"]:
            answer["verdict"] = "holds" if outcomes["defers"] in text else "fails"
        return ruling

    model.judge = judge

    trials = by("case", project.run("skills/pdf", *ONCE))

    assert statuses(trials) == {"defers": "pass", "in-passing": "fail"}
    assert "Handles other work." not in all_strings(model.agent_requests)
    project.configure(judge={"chain": []})
    assert project.run("skills/pdf", "--case", "defers", *ONCE).trial["status"] == "ungraded"


def test_a_sibling_that_an_assertion_asks_for_may_take_the_prompt(project, model):
    project.skill("pdf", cases=[{"prompt": "<go>", "assertions": [{"type": "skill_used", "skill": "scanner"}]}])
    project.skill("scanner", "Scan each page."), project.use_model(model)
    model.script("<go>", "scanner")

    assert project.run("skills/pdf", *ONCE).trial["status"] == "pass"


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
