import itertools

from support.model import Say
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
    model.scripts["Add up"] = lambda text: [READ, RIGHT if next(calls) > 4 else RIGHT.partition(" >")[0]]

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
