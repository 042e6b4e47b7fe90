"""Workers on hosts of their own, with no disk in common, through a network partition that heals.

Each host is a network namespace that the test makes, linked only to the broker's.
"""

import os
import secrets
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import redis

from farm.dispatch.broker.keys import Keys
from farm.dispatch.broker.presence import live_workers
from support.project import wait_until
from support.services import WORKER, missing, require_program, require_sandbox

pytestmark = pytest.mark.slow
LEASE_S = 3
# Hides the dispatcher's folders behind empty ones, which only this worker sees.
OWN_DISK = """
mount -t tmpfs none "$SHARED" && mount -t tmpfs -o mode=711 none "$FARM_WORK_DIR" && cd "$SHARED" &&
printf '[run]\\nsandbox = "bwrap"\\n' > farm.toml && exec "$@"
"""


def ip(*words):
    subprocess.run([require_program("ip"), *words], check=True)


class Network:
    def __init__(self, project, cleanup):
        self._project, self._cleanup, self._folder = project, cleanup, project.root.parent
        self._name = f"farm-test-{secrets.token_hex(3)}"
        self._hub = self._namespace("hub")
        self.url = f"unix://{self._folder}/redis.sock"
        options = ["--unixsocket", self._folder / "redis.sock", "--protected-mode", "no", "--save", ""]
        self._start(self._hub, require_program("redis-server"), *options)
        wait_until((self._folder / "redis.sock").exists)
        self.redis = cleanup.enter_context(redis.Redis.from_url(self.url))

    def _namespace(self, suffix):
        name = f"{self._name}-{suffix}"
        ip("netns", "add", name)
        self._cleanup.callback(ip, "netns", "delete", name)
        return name

    def _start(self, namespace, *command):
        enter = [require_program("nsenter"), f"--net=/run/netns/{namespace}"]
        process = self._project.start(
            *command, program=enter, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
        )
        self._cleanup.callback(stop, process)
        return process

    def add_host(self, number, *pools):
        """Starts these pools on a new host, and returns the first one's process."""
        host, link = self._namespace(number), f"link{number}"
        ip("-n", self._hub, "link", "add", link, "type", "veth", "peer", link, "netns", host)
        for namespace, last in ((self._hub, 1), (host, 2)):
            ip("-n", namespace, "address", "add", f"192.0.2.{4 * number + last}/30", "dev", link)
            ip("-n", namespace, "link", "set", link, "up")
        alone = ["unshare", "--mount", "env", f"SHARED={self._folder}", "sh", "-c", OWN_DISK, "sh", *WORKER]
        broker = f"redis://192.0.2.{4 * number + 1}:6379/0"
        workers = [self._start(host, *alone, pool, "--broker", broker, "--jobs", 1) for pool in pools]
        for pool, worker in zip(pools, workers, strict=True):
            wait_until(lambda pool=pool, worker=worker: self.is_present(pool, worker))
        return workers[0]

    def is_present(self, pool, worker):
        return any(f"-{worker.pid}@" in found.name for found in live_workers(self.redis, Keys(pool)))

    def cut_off(self, number):
        """Replies vanish without a word, as in a real partition."""
        ip("-n", self._hub, "route", "add", "blackhole", f"192.0.2.{4 * number + 2}")

    def heal(self, number):
        ip("-n", self._hub, "route", "delete", "blackhole", f"192.0.2.{4 * number + 2}")


def stop(process):
    if process.poll() is None:
        os.killpg(process.pid, 9)
    process.wait()


@pytest.fixture
def network(project):
    require_sandbox("bwrap")
    if os.getuid():
        missing("network namespaces need root")
    with ExitStack() as cleanup:
        yield Network(project, cleanup)


def await_trial_on(worker, work_dir):
    on_its_disk = Path(f"/proc/{worker.pid}/root{work_dir}")
    wait_until(lambda: any(on_its_disk.glob("*/workspace")))
    assert not any(work_dir.iterdir()), "the worker's disk is its own"


def test_a_run_outlives_a_partition_and_counts_each_trial_once(project, network, begin, work_dir):
    names = [f"adder{number}" for number in range(4)]
    for name in names:
        project.adder(name, case={"run": ["sleep 2", "python3 {skill_dir}/scripts/add.py numbers.txt > sum.txt"]})
    project.configure(queue={"lease_s": LEASE_S, "worker_wait_s": 90})
    all_pass = [(name, "pass") for name in names]
    first = network.add_host(1, "executor")
    second = network.add_host(2, "executor", "grader")

    run = begin("--broker", network.url)
    await_trial_on(first, work_dir)
    network.cut_off(1)
    assert [(trial["skill"], trial["status"]) for trial in run.result().trials] == all_pass, "the other host takes over"

    network.heal(1)
    stop(second)
    run = begin("--broker", network.url, "--fresh")
    await_trial_on(first, work_dir)
    network.cut_off(1)
    time.sleep(2 * LEASE_S)
    network.heal(1)
    assert [(trial["skill"], trial["status"]) for trial in run.result().trials] == all_pass, "the only host comes back"
