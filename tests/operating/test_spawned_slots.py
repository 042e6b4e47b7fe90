"""Workers whose slots are new processes, as on macOS."""

import json
import sys

from farm.dispatch.broker.keys import Keys
from farm.dispatch.broker.presence import live_workers
from support import services
from support.project import wait_until

SPAWNING = "import billiard; billiard.set_start_method('spawn'); from workers.main import main; main()"


def test_workers_that_do_not_fork_run_jobs_log_as_json_and_leave_when_told(project, farm, monkeypatch):
    monkeypatch.setattr(services, "WORKER", [sys.executable, "-c", f"import os; del os.fork; {SPAWNING}"])
    project.adder()
    farm.start("executor", "grader", jobs=1)

    assert project.run("--broker", farm.url).trial["status"] == "pass"

    logged = [json.loads(line) for line in (project.root.parent / "executor.log").read_text().splitlines()]
    assert any(line["logger"].startswith("farm.dispatch") for line in logged)
    for worker in farm.workers:
        worker.terminate()
    assert [worker.wait(60) for worker in farm.workers] == [0, 0]
    wait_until(lambda: not live_workers(farm.redis.client, Keys("executor")))
