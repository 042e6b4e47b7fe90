import json
import shutil

import pytest


def selected(project, *base):
    done = project.run("--dry-run", "--changed", *base)
    return {entry["skill"]: entry["reason"] for entry in done.json["selected"]}


@pytest.fixture
def marketplace(project):
    project.adder("core")
    project.adder("middle", depends_on=["core"])
    project.adder("top", guide="First read [the middle](../middle/SKILL.md).")
    project.adder("apart")
    project.commit()
    project.git("switch", "--quiet", "--create", "change")
    return project


def test_uncommitted_work_selects_the_skill_and_its_dependents_transitively(marketplace):
    marketplace.write('skills/core/새 "파일"\n.txt', "new")

    reasons = selected(marketplace, "main")

    assert reasons.keys() == {"core", "middle", "top"}
    assert (reasons["middle"], reasons["top"]) == ("depends on core", "links to middle")


def test_what_the_target_gained_since_the_merge_base_is_not_ours(marketplace):
    marketplace.git("switch", "--quiet", "main")
    marketplace.write("skills/apart/extra.txt", "theirs")
    marketplace.commit()
    marketplace.git("switch", "--quiet", "change")
    marketplace.write("README.md", "ours")

    done = marketplace.run("--changed", "main")

    assert (done.code, done.json["trials"]) == (0, [])
    assert "touches no skill" in done.json["notes"][0]


def test_deleting_a_skill_selects_its_dependents_and_does_not_pass(marketplace):
    shutil.rmtree(marketplace.root / "skills/core")

    assert selected(marketplace, "main").keys() == {"middle", "top"}
    assert marketplace.run("--changed", "main").code == 3


def test_a_moved_skill_is_compared_with_its_old_self(marketplace):
    marketplace.git("mv", "skills/apart", "elsewhere")
    marketplace.write("elsewhere/scripts/add.py", "print(0)\n")

    [case] = marketplace.run("--changed", "main").json["cases"]

    assert (case["path"], case["outcome"]) == ("elsewhere", "regression")


def test_a_change_behind_a_link_or_in_a_plugins_shared_file_selects_its_users(project):
    project.write("common/helper.py", "A = 1\n")
    (project.adder("linked") / "lib").symlink_to("../../common")
    project.write("kit/.claude-plugin/plugin.json", {"name": "kit"})
    project.write("kit/tables/rates.csv", "1\n")
    project.write("kit/README.md", "About.\n")
    project.adder("reader", under="kit/skills", guide="Read ${CLAUDE_PLUGIN_ROOT}/tables/rates.csv.")
    project.adder("other", under="kit/skills")
    project.write("extra/.claude-plugin/plugin.json", {"name": "extra", "dependencies": ["kit"]})
    project.adder("addon", under="extra/skills")
    project.commit()

    project.write("kit/README.md", "More.\n")
    assert selected(project, "main") == {}
    project.write("common/helper.py", "A = 2\n")
    shutil.rmtree(project.root / "kit/tables")
    assert selected(project, "main").keys() == {"linked", "reader", "addon"}


def test_a_new_description_selects_only_the_trigger_tests_of_rivals(marketplace):
    marketplace.write("skills/apart/evals/triggers.json", [{"query": "Add these.", "should_trigger": True}])
    base, guide = marketplace.commit(), marketplace.root / "skills/top/SKILL.md"

    guide.write_text(guide.read_text() + "More text.\n")
    assert selected(marketplace, base).keys() == {"top"}
    guide.write_text(guide.read_text().replace("Handles", "Adds any numbers, and handles"))
    entries = {entry["skill"]: entry for entry in marketplace.run("--dry-run", "--changed", base).json["selected"]}

    assert entries.keys() == {"top", "apart"}
    assert [case["id"] for case in entries["apart"]["cases"]] == ["trigger-1"]


def test_a_weaker_contract_is_pointed_out_and_a_deleted_one_is_undecided(marketplace):
    marketplace.configure(run={"accept_skips": ["untested"]})
    marketplace.adder("apart", case={"assertions": [{"type": "file_exists", "path": "sum.txt"}]})
    weaker = marketplace.run("--changed", "main")
    assert weaker.code == 0
    assert 'no longer asserts: sum.txt contains "57"' in weaker.json["notes"][0]

    (marketplace.root / "skills/apart/eval.config").unlink()
    deleted = marketplace.run("--changed", "main")
    assert (deleted.code, "contract was deleted" in deleted.json["notes"][0]) == (3, True)


@pytest.mark.parametrize("ci", ["gitlab", "github"])
def test_a_shallow_ci_clone_finds_its_base_and_takes_settings_from_it(marketplace, ci):
    base = marketplace.git("rev-parse", "main")
    marketplace.git("switch", "--quiet", "main")
    marketplace.write("skills/core/theirs.txt", "theirs")
    tip = marketplace.commit()
    marketplace.git("switch", "--quiet", "change")
    marketplace.adder("apart", credentials=["DEPLOY_PASSWORD"])
    marketplace.configure(allow={"credentials": ["DEPLOY_PASSWORD"]})
    for _ in range(3):
        marketplace.commit()
    marketplace.git("clone", "--quiet", "--depth=1", "--branch=change", f"file://{marketplace.root}", "../clone")
    marketplace.root = marketplace.root.parent / "clone"
    event = marketplace.write("../event.json", json.dumps({"pull_request": {"base": {"sha": tip}}}))
    marketplace.env |= {"DEPLOY_PASSWORD": "a-test-password"} | {
        "gitlab": {"GITLAB_CI": "true", "CI_MERGE_REQUEST_IID": "1", "CI_MERGE_REQUEST_DIFF_BASE_SHA": base},
        "github": {"GITHUB_ACTIONS": "true", "GITHUB_BASE_REF": "main", "GITHUB_EVENT_PATH": str(event)},
    }[ci]

    done = marketplace.run("--changed")

    assert (done.trial["skill"], done.trial["status"], done.json["base"]) == ("apart", "skipped", base)
    assert "not allowed" in done.trial["reason"]


def test_an_unknown_base_is_bad_input(marketplace):
    done = marketplace.run("--changed", "no-such-branch")

    assert (done.code, "no-such-branch" in done.err) == (2, True)


@pytest.mark.parametrize(
    "command", [("rm", "skills/apart/SKILL.md"), ("mv", "skills/apart/SKILL.md", "skills/apart/a")]
)
def test_a_skill_that_loses_only_its_guide_is_undecided_and_one_deleted_whole_passes(marketplace, command):
    marketplace.git(*command)
    half = marketplace.run("--changed", "main")
    assert (half.code, "skills/apart: its SKILL.md is gone" in half.json["notes"][0]) == (3, True)

    marketplace.git("rm", "-rf", "skills/apart")
    marketplace.write("skills/apart/scripts/__pycache__/add.pyc", "left over")
    whole = marketplace.run("--changed", "main")
    assert (whole.code, whole.json["notes"][0]) == (0, "skills/apart was deleted.")


def test_the_root_readme_selects_only_the_skills_that_read_it(project):
    project.write(".claude-plugin/plugin.json", {"name": "kit"})
    project.write("README.md", "About.\n")
    project.write("scripts/make_index.py", 'open(Path(__file__).parents[1] / "README.md", "w")\n')
    project.adder("silent")
    project.adder("mentions", guide='Update docs/README.md, or the user\'s "README.md".')
    project.adder("writes", files={"scripts/new.py": 'open("README.md", "w")\n'})
    project.adder("by-variable", guide="Read ${CLAUDE_PLUGIN_ROOT}/README.md.")
    project.adder("by-link", guide="Read [this](../../README.md).")
    project.adder("by-script", files={"scripts/about.py": 'open(Path(__file__).parents[3] / "README.md")\n'})
    project.adder("by-tool", guide="Run ${CLAUDE_PLUGIN_ROOT}/scripts/make_index.py.")
    project.commit()

    project.write("README.md", "More.\n")

    assert selected(project, "main").keys() == {"by-variable", "by-link", "by-script", "by-tool"}
