import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.project import wait_until

MANUAL = Path(__file__).parents[2] / "docs/operating.md"


def follow(project, commands):
    script = f'farm() {{ {shlex.quote(sys.executable)} -m farm "$@"; }}\n{commands}'
    subprocess.run(["bash", "-ec", script], cwd=project.root.parent, env=os.environ | project.env, check=True)


@pytest.mark.slow
def test_the_manuals_backup_restores_runs_recordings_judge_replies_and_a_run_that_was_going(
    project, model, agent, begin
):
    section = MANUAL.read_text("utf-8").partition("## Backup")[2].partition("\n## ")[0]
    back_up, restore = re.findall(r"(?ms)^```sh\n(.*?)^```", section)
    project.use_model(model, judge=True)
    agent.skill("adder", case={"assertions": ["It gives the sum."]})
    agent.skill("slow", held=True)
    recorded = project.run("skills/adder", "--record")
    going = begin("skills/slow")
    wait_until(lambda: "slow" in agent.starts)

    follow(project, back_up)
    going.kill()
    shutil.rmtree(project.home)
    follow(project, restore)

    calls = (len(model.agent_requests), len(model.judge_requests))
    assert project.farm("show", recorded.json["run"], "--json").json == recorded.json
    assert project.bundle(recorded.trial)
    assert project.run("skills/adder", "--replay").code == 0
    assert (len(model.agent_requests), len(model.judge_requests)) == calls
    agent.let_go()
    [stopped] = re.findall(r"(?m)^\W*(\d{8}-\S+).*stopped", project.farm("runs").out)
    assert project.run("--resume", stopped).code == 0


def test_a_backup_is_private_and_overwrites_nothing(project, tmp_path):
    copy = tmp_path / "copy"
    assert project.farm("backup", copy).code == 2  # There is no store yet.
    project.farm("runs")
    (project.home / "anything").write_text("kept")

    codes = [project.farm("backup", target).code for target in (copy, copy, project.home / "inside")]

    assert codes == [0, 2, 2]
    assert (copy.stat().st_mode & 0o777, (copy / "anything").read_text()) == (0o700, "kept")
