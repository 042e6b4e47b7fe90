"""A submodule's files count like any others, and one that is not there is never taken for empty."""

import pytest

from support.project import ADD, Project

BROKEN = ADD.replace("sum(", "summ(")
LOCAL = ("-c", "protocol.file.allow=always")


@pytest.fixture
def library(tmp_path):
    (tmp_path / "library").mkdir()
    library = Project(tmp_path / "library", "host")
    library.write("add.py", ADD)
    library.adder("inner")
    library.adder("untouched")
    library.commit()
    return library


@pytest.fixture
def checkout(project, library):
    """One skill lies in the submodule, one links to its script, and one has nothing to do with it."""
    project.adder("apart")
    script = project.adder("linked") / "scripts/add.py"
    script.unlink()
    script.symlink_to("../../../vendor/add.py")
    project.commit()
    project.git(*LOCAL, "submodule", "add", f"file://{library.root}", "vendor")
    project.git("config", "--file", ".gitmodules", "submodule.vendor.ignore", "all")
    project.commit()
    project.git("switch", "--quiet", "--create", "change")
    return project


def bump(checkout, library, path, content):
    library.write(path, content)
    commit = library.commit()
    checkout.git("-C", "vendor", "pull", "--quiet")
    checkout.git("update-index", "--cacheinfo", f"160000,{commit},vendor")
    checkout.commit()


def outcomes(done):
    return {case["skill"]: case["outcome"] for case in done.json["cases"]}


@pytest.mark.parametrize(("path", "skill"), [("add.py", "linked"), ("skills/inner/scripts/add.py", "inner")])
def test_a_bump_selects_what_it_breaks_and_compares_it_with_the_old_commit(checkout, library, path, skill):
    bump(checkout, library, path, BROKEN)

    done = checkout.run("--changed", "main", "--no-suggest")

    assert (done.code, outcomes(done)) == (1, {skill: "regression"})


def test_an_uncommitted_edit_inside_a_submodule_counts(checkout):
    checkout.write("vendor/add.py", BROKEN)

    assert outcomes(checkout.run("--changed", "main", "--no-suggest")) == {"linked": "regression"}


@pytest.mark.parametrize(("can_fetch", "outcome"), [(True, "regression"), (False, "fail")])
def test_a_bump_fails_in_a_clone_that_has_only_the_submodules_newest_commit(checkout, library, can_fetch, outcome):
    bump(checkout, library, "skills/inner/scripts/add.py", BROKEN)
    checkout.git(*LOCAL, "clone", "--quiet", "--recurse-submodules", "--shallow-submodules", ".", "../clone")
    checkout.root = checkout.root.parent / "clone"
    if not can_fetch:
        checkout.git("-C", "vendor", "remote", "remove", "origin")

    done = checkout.run("--changed", "origin/main", "--no-suggest")

    assert (done.code, outcomes(done)["inner"], "apart" in outcomes(done)) == (1, outcome, False)


def test_a_submodule_that_is_not_checked_out_gives_no_verdict_and_blames_no_skill(checkout):
    checkout.git("submodule", "deinit", "vendor")

    done = checkout.run()

    assert (done.code, outcomes(done)) == (3, {"apart": "pass", "linked": "no_verdict"})
    assert "git submodule update" in done.json["notes"][0]
    assert checkout.run("skills/apart").code == 0
    assert checkout.run("--changed", "main").code == 0


@pytest.mark.parametrize("command", [("submodule", "deinit", "vendor"), ("-C", "vendor", "checkout", "HEAD~")])
def test_a_bump_that_is_not_on_the_disk_does_not_pass(checkout, library, command):
    bump(checkout, library, "add.py", BROKEN)
    checkout.git(*command)

    done = checkout.run("--changed", "main")

    assert (done.code, "vendor: the change moves this submodule" in done.json["notes"][0]) == (3, True)


def test_removing_a_submodule_fails_the_skill_that_used_it(checkout):
    checkout.git("rm", "--quiet", "vendor")

    done = checkout.run("--changed", "main", "--no-suggest")

    assert (done.code, outcomes(done).keys()) == (1, {"linked"})


def test_what_a_submodule_ignores_is_not_shipped(checkout):
    checkout.write("vendor/.gitignore", "local.key\n")
    checkout.write("vendor/skills/inner/local.key", "private")
    checkout.write(
        "vendor/skills/inner/scripts/add.py",
        f"import os\nassert 'local.key' not in os.listdir(os.path.dirname(__file__) + '/..')\n{ADD}",
    )

    assert checkout.run("--case", "inner/*").code == 0


def test_a_git_hooks_variables_do_not_hide_a_submodules_change(checkout):
    checkout.write("vendor/add.py", BROKEN)
    checkout.env |= {"GIT_DIR": str(checkout.root / ".git"), "GIT_INDEX_FILE": str(checkout.root / ".git/index")}

    assert outcomes(checkout.run("--changed", "main", "--no-suggest")) == {"linked": "regression"}
