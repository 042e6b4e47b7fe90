"""`farm up`, as an operator uses it."""

import json
import os
import signal
import socket
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from support.project import wait_until
from support.services import free_port, require_program


def descendants(pid):
    with suppress(OSError):
        for child in " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split():
            yield int(child)
            yield from descendants(child)


def command_line(pid):
    """Empty for a process that has ended."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text()
    return ""


def flower_workers(addresses):
    with suppress(httpx.TransportError):
        login = tuple(addresses["flower_login"].split(":"))
        listed = httpx.get(f"{addresses['flower']}/workers?json=1", auth=login, timeout=30).json()["data"]
        return [worker["hostname"] for worker in listed if worker["status"]]
    return []


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="Processes are listed from /proc.")
def test_up_runs_skills_restarts_what_dies_and_leaves_nothing_on_ctrl_c(project, begin, work_dir):
    require_program("redis-server")
    project.configure(run={"broker": ""})  # It is for `farm run`; the workers must not take it for theirs.
    project.adder()
    project.adder("slow", case={"run": ["touch begun; sleep 600"]}, under="other")
    with project.start("up", "--json", "--port", free_port(), "--flower-port", free_port(), "--jobs", 1) as up:
        try:
            addresses = json.loads(up.stdout.readline() or pytest.fail(up.stderr.read()))
            [name] = wait_until(lambda: flower_workers(addresses))
            assert name.startswith("executor-")
            assert project.home.stat().st_mode & 0o777 == 0o700
            assert httpx.get(addresses["flower"]).status_code == 401
            assert httpx.get(addresses["flower"], auth=("farm", "wrong")).status_code == 401
            anonymous = f"redis://{addresses['broker'].partition('@')[2]}"
            assert "does not let us in" in project.run("skills", "--broker", anonymous).err

            [grader, *_] = (pid for pid in descendants(up.pid) if "\0grader\0" in command_line(pid))
            os.kill(grader, signal.SIGKILL)
            assert project.run("skills", "--broker", addresses["broker"]).trial["status"] == "pass"

            begin("other", "--broker", addresses["broker"])
            wait_until(lambda: list(work_dir.glob("*/workspace/begun")))
            processes = list(descendants(up.pid))
            assert not any("redis://" in command_line(pid) for pid in processes)
        finally:
            up.send_signal(signal.SIGINT)
        assert any("Stopping" in line for line in up.stderr)
        up.send_signal(signal.SIGINT)  # An impatient second one.
        assert up.wait(120) == 0

    wait_until(lambda: not any(map(command_line, processes)))
    assert list(work_dir.iterdir()) == []


@pytest.mark.slow
def test_up_stops_when_its_terminal_closes(project):
    require_program("redis-server")
    with project.start("up", "--json", "--port", port := free_port(), "--flower-port", free_port(), "--jobs", 1) as up:
        assert up.stdout.readline()
        up.send_signal(signal.SIGHUP)
        assert up.wait(120) == 0

    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_up_refuses_a_port_that_is_in_use(project):
    require_program("redis-server")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = project.farm("up", "--port", taken.getsockname()[1])

    assert done.code == 2
    assert "--port" in done.err
