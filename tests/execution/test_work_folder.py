"""A work folder that would fail a sound skill is avoided or named, and `farm doctor` proves the rest by a trial."""

import os
import tempfile

import pytest

from execution.kit import ONCE, everywhere
from farm.errors import NoVerdictError
from farm.sandbox import folder
from support.services import require_sandbox


@pytest.fixture
def noexec(monkeypatch, tmp_path):
    """A folder that the system reports as mounted noexec."""
    if not hasattr(os, "ST_NOEXEC"):
        pytest.skip("only Linux reports noexec")
    mounted, real = tmp_path / "mounted", os.statvfs
    mounted.mkdir()
    flagged = os.statvfs_result((0,) * 8 + (os.ST_NOEXEC, 255))
    monkeypatch.setattr(os, "statvfs", lambda path: flagged if path == mounted else real(path))
    return mounted


def test_a_noexec_work_folder_is_refused_by_name(monkeypatch, noexec):
    monkeypatch.setenv("FARM_WORK_DIR", str(noexec))
    with pytest.raises(NoVerdictError, match=r"noexec.*FARM_WORK_DIR"), folder.trial_folder():
        pass


def test_a_noexec_temporary_folder_is_passed_over(monkeypatch, noexec):
    monkeypatch.setattr(tempfile, "tempdir", str(noexec))
    with folder.trial_folder() as trial:
        assert trial.path.parent != noexec


def test_a_missing_work_folder_is_made(project, work_dir):
    project.adder()
    project.env["FARM_WORK_DIR"] = str(work_dir / "not/yet")
    assert project.run(*ONCE).trial["status"] == "pass"


def doctor(project):
    done = project.farm("doctor", "--json")
    return done.code, next(check for check in done.json["checks"] if check["name"] == "trial")


@everywhere
def test_doctor_runs_a_trial(sandbox, project):
    code, trial = doctor(project)
    assert (code, trial["state"]) == (0, "ok"), trial


def test_doctor_finds_what_only_a_trial_shows(project):
    project.configure(limits={"files": 2})
    code, trial = doctor(project)
    assert (code, trial["state"], "limits.files" in trial["remedy"]) == (1, "broken", True)


def test_doctor_names_a_work_folder_that_cannot_be_made(project):
    project.env["FARM_WORK_DIR"] = str(project.write("file", "") / "below")
    code, trial = doctor(project)
    assert (code, "FARM_WORK_DIR" in trial["remedy"]) == (1, True)


@pytest.mark.skipif(os.getuid() != 0, reason="only root starts bwrap as another user")
def test_a_work_folder_closed_to_the_sandboxs_user_is_named(project, work_dir):
    require_sandbox("bwrap")
    work_dir.chmod(0o700)
    assert f"chmod o+x {work_dir}" in doctor(project)[1]["remedy"]
