import itertools

import pytest

from support.model import Say, agreeable_judge
from support.project import ADD

RUN = "python3 {skill}/scripts/add.py numbers.txt > sum.txt"
READ = "cat .agents/skills/adder/SKILL.md"
RIGHT = RUN.replace("{skill}", ".agents/skills/adder")


def outcomes(done):
    return {case["skill"]: case["outcome"] for case in done.json["cases"]}


def test_a_failure_that_facts_do_not_explain_is_repeated_and_flaky_is_undecided(project, model):
    project.use_model(model)
    project.adder()
    calls = itertools.count()
    model.scripts["Add up"] = lambda text: [READ, RIGHT if next(calls) > 4 else "true"]

    done = project.run()

    assert [trial["status"] for trial in done.trials] == ["fail", "fail", "pass"]
    assert (outcomes(done), done.code) == ({"adder": "flaky"}, 3)


def test_a_failure_that_facts_blame_on_the_skill_is_not_repeated_unless_asked(project, model):
    project.use_model(model)
    project.adder(script="import sys\nsys.argv[9]\n")
    model.script("Add up", "adder", RUN)

    assert len(project.run().trials) == 1
    assert len(project.run("--trials", "2").trials) == 2


def test_old_failures_block_only_in_a_touched_skill_and_fixes_are_reported(project):
    project.adder("core", script="print(0)\n")
    project.adder("user", script="print(0)\n", depends_on=["core"])
    project.commit()

    project.write("skills/core/scripts/add.py", ADD)
    mended = project.run("--changed", "main")
    project.write("skills/user/note.txt", "touched")
    touched = project.run("--changed", "main")

    assert (outcomes(mended), mended.code) == ({"core": "fixed", "user": "already_failing"}, 0)
    assert (outcomes(touched)["user"], touched.code) == ("already_failing", 1)


FLAGGED = "import sys\nassert sys.argv[2:] == ['--whole'], 'unknown option'\n" + ADD
NEEDS_FOLDER = "open('cache/seen', 'w')\n" + ADD


@pytest.mark.parametrize(
    ("script", "guide", "mend", "added"),
    [
        (
            FLAGGED,
            "```\npython3 scripts/add.py <file> --all > sum.txt\n```",
            None,
            "+python3 scripts/add.py <file> --whole > sum.txt",
        ),
        (
            NEEDS_FOLDER,
            "Run `python3 scripts/add.py <file> > sum.txt`.",
            "mkdir -p cache",
            "+Run `mkdir -p cache && python3",
        ),
    ],
)
def test_a_patch_to_the_guide_is_derived_proved_and_applied(project, model, script, guide, mend, added):
    project.use_model(model)
    project.adder(script=script, guide=guide)
    wrong, right = (RIGHT.replace(" >", f" {flag} >") for flag in ("--all", "--whole"))
    first, second = ([RIGHT, mend, RIGHT], [mend, RIGHT]) if mend else ([wrong, right], [right])
    model.scripts["Add up"] = lambda text: [READ, *(second if added[1:] in text else first)]

    done = project.run()

    [suggestion] = done.json["suggestions"]
    assert (suggestion["tier"], suggestion["verified"], suggestion["cites"]) == ("LV1", True, ["c1", "sum"])
    assert added in suggestion["patch"]
    assert [trial["arm"] for trial in suggestion["trials"]] == ["patched"]
    assert [project.farm("fix", "--json").json["fixes"][0]["state"] for _ in range(2)] == ["applied", "already applied"]
    assert project.run().code == 0


def test_a_patch_that_breaks_a_passing_case_is_not_verified(project, model):
    project.use_model(model)
    run = "python3 {skill}/scripts/say.py > out.txt"
    cases = [
        {
            "id": word,
            "prompt": f"Say {word}.",
            "assertions": [{"type": "file_contains", "path": "out.txt", "text": word}],
        }
        for word in ("new", "old")
    ]
    project.skill("say", "Run `python3 scripts/say.py > out.txt`.", {"scripts/say.py": "print('old')\n"}, cases)
    model.script("Say new.", "say", run, "sed -i s/old/new/ {skill}/scripts/say.py", run)
    model.script("Say old.", "say", run)

    [suggestion] = project.run().json["suggestions"]

    assert suggestion["patch"]
    assert not suggestion["verified"]
    assert project.farm("fix", "--json").json["fixes"] == []


@pytest.mark.parametrize(("cites", "verified"), [(["sum"], True), (["invented"], False)])
def test_the_judge_is_asked_where_facts_give_no_patch_and_must_cite(project, model, cites, verified):
    project.use_model(model, judge=True)
    project.configure(run={"runtime": "script"})
    project.adder(script=ADD.replace("sum(", "max("))
    advice = {
        "explanation": "It takes the largest.",
        "cites": cites,
        "edits": [{"path": "scripts/add.py", "old": "max", "new": "sum"}],
    }
    model.judge = lambda text: advice if "Findings:" in text else agreeable_judge(text)

    [suggestion] = project.run().json["suggestions"]

    assert (suggestion["verified"], suggestion["patch"] is not None) == (verified, verified)


def test_five_fresh_runs_give_the_same_lv1_set_however_the_agent_gets_round(project, model):
    project.use_model(model)
    project.adder(script=ADD.replace("sum(", "summ("))
    repairs = (
        ["sed -i s/summ/sum/ {skill}/scripts/add.py", RUN],
        ["awk '{s += $1} END {print s}' numbers.txt > sum.txt"],
        ["sed s/summ/sum/ {skill}/scripts/add.py > add.py", "python3 add.py numbers.txt > sum.txt"],
        [Say("The script is broken.")],
    )
    found = []
    for moves in (*repairs, repairs[0]):
        model.script("Add up", "adder", RUN, *moves)
        found.append([s["id"] for s in project.run("--fresh").json["suggestions"] if s["tier"] == "LV1"])

    assert len(found[0]) == 1
    assert found == [found[0]] * 5
