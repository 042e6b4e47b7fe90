"""Workers of another version of skillfarm on the same Redis."""

import json
import sys

from farm.dispatch.broker.keys import Keys
from farm.dispatch.broker.presence import live_workers, other_versions
from support.project import wait_until

OTHER_WORKER = [sys.executable, "-c", "import farm; farm.__version__ = '9.9'; from workers.main import main; main()"]


def test_a_worker_of_another_version_gets_no_job_and_is_named(project, farm):
    project.configure(queue={"worker_wait_s": 0.5})
    project.adder()
    farm.start("executor")
    with (project.root.parent / "other.log").open("w") as log:
        options = {"program": OTHER_WORKER, "stdout": log, "stderr": log, "start_new_session": True}
        farm.workers.append(project.start("grader", "--broker", farm.url, "--jobs", 1, **options))
    wait_until(lambda: other_versions(farm.redis.client, Keys("grader")))
    project.env["FARM_BROKER"] = farm.url

    alone, doctor = project.run(), project.farm("doctor")
    project.env.pop("FARM_BROKER")
    farm.start("grader")
    beside_ours = project.run("--broker", farm.url)

    assert (alone.code, "(9.9)" in alone.trial["reason"], "(9.9)" in doctor.out) == (3, True, True)
    assert (beside_ours.code, "(9.9)" in beside_ours.err) == (0, True)
    assert "job finished" not in (project.root.parent / "other.log").read_text()


def test_a_worker_is_noticed_whatever_else_its_version_announces(farm):
    client, keys = farm.redis.client, Keys("grader")
    old = {"name": "old", "slots": 1, "queues": ["grader"], "profile": None}
    new = {"name": "new", "version": "9.9", "colour": "red"}
    client.zadd(keys.workers, dict.fromkeys([json.dumps(old), json.dumps(new), "7", "junk"], client.time()[0] + 600))

    assert live_workers(client, keys) == []
    assert sorted(other_versions(client, keys)) == ["new (9.9)", "old (an older version)"]
