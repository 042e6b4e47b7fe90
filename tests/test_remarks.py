"""What a run says where passing cases alone would mislead."""

import os

import pytest

MANIFEST = "plugins/tools/.claude-plugin/plugin.json"
CRASHES_MIDWAY = "no-such-program\necho done\n"


def test_a_skill_that_no_agent_would_list_leaves_the_gate_undecided(project):
    project.adder()
    project.write("skills/adder/SKILL.md", "---\nname: adder\n---\nRun it.\n")

    done = project.run()

    assert (done.trial["status"], done.json["gate"]) == ("pass", "undecided")
    assert "description" in done.json["notes"][0]


def test_a_broken_manifest_puts_only_its_own_skills_in_doubt(project):
    project.adder("inside", under="plugins/tools/skills")
    project.adder("apart")
    project.write(MANIFEST, "{")

    assert project.run("plugins").json["gate"] == "undecided"
    assert project.run("skills").json["gate"] == "pass"


@pytest.mark.parametrize("text", ['{"name": "renamed"}', "{", None])
def test_a_changed_manifest_selects_the_skills_of_its_plugin(project, text):
    project.adder("inside", under="plugins/tools/skills")
    project.adder("apart")
    project.write(MANIFEST, {"name": "tools"})
    project.commit()
    project.write(MANIFEST, text) if text else (project.root / MANIFEST).unlink()

    assert [entry["skill"] for entry in project.run("--dry-run", "--changed", "HEAD").json["selected"]] == ["inside"]


def test_a_changed_skill_outside_the_given_path_is_named(project):
    project.adder("one")
    project.adder("two")
    project.commit()
    project.write("skills/two/notes.txt", "new")

    assert "also affects skills/two" in project.run("skills/one", "--changed", "HEAD").json["notes"][0]


def test_a_contract_under_a_wrong_name_is_pointed_out(project):
    folder = project.adder()
    (folder / "eval.config").rename(folder / "evals.config")

    assert "evals.config: not read" in project.farm("check").out


def test_ignored_files_stay_out_of_a_checkout_that_another_user_owns(project):
    listing = {
        "run": ["ls {skill_dir} > sum.txt"],
        "assertions": [{"type": "file_contains", "path": "sum.txt", "text": "secret", "negate": True}],
    }
    project.adder(case=listing, files={"secret.txt": "key"})
    project.write(".gitignore", "secret.txt\n")
    project.commit()
    project.env["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"

    assert project.run().trial["status"] == "pass"
    assert "dubious ownership" in project.farm("run", "--changed", "HEAD").err


@pytest.mark.parametrize(
    ("command", "status"), [("bash {skill_dir}/go.sh", "fail"), ("bash {skill_dir}/go.sh || true", "pass")]
)
def test_a_crash_behind_exit_0_fails_a_case_that_asserts_nothing_else(project, command, status):
    project.skill("quiet", files={"go.sh": CRASHES_MIDWAY}, cases=[{"id": "go", "prompt": "Go.", "run": [command]}])

    assert project.run("--no-suggest").trials[0]["status"] == status


def test_a_command_that_never_reaches_the_skill_is_the_fault_of_the_eval(project):
    project.adder(case={"run": ["python3 scripts/add.py numbers.txt > sum.txt"]})

    trial = project.run().trials[0]

    assert (trial["status"], trial["blame"]) == ("error", "eval")
    assert "{skill_dir}" in trial["remedy"]


def test_a_budget_of_nothing_stops_a_model_without_a_price(project, model):
    project.adder()
    project.use_model(model)

    done = project.run("--budget", "0")

    assert (done.json["gate"], model.agent_requests) == ("undecided", [])
    assert any("price of main is unknown" in note for note in done.json["notes"])


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read every folder")
def test_a_folder_that_cannot_be_searched_leaves_the_gate_undecided(project):
    project.adder()
    hidden = project.adder("hidden")
    hidden.chmod(0)
    try:
        assert project.run().json["gate"] == "undecided"
    finally:
        hidden.chmod(0o700)
