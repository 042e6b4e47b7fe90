"""What the Celery backend costs. Each subcommand starts a farm of its own. Memory is read from Linux's /proc."""

import argparse
import json
import re
import subprocess
import sys
import time
from pathlib import Path

from rig import ScriptedModel, finished_trials, scripted_cases, throwaway_farm, wait_until

from farm.dispatch.broker.keys import Keys

RUN = ("run", "--json", "--no-suggest", "--fresh", "--yes")


def resident_mb(process):
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def timed(project, *options):
    started, done = time.monotonic(), project.farm(*RUN, *options)
    if done.code:
        sys.exit(f"The run did not pass: {done.err}{done.out[:2000]}")
    return time.monotonic() - started


def sweep(size=100_000):
    """Small transcripts through `farm lint --broker`."""
    with throwaway_farm("host") as farm:
        for n in range(size):
            said = [("user", f"What is {n} plus one?"), ("assistant", f"It is {n + 1}.")]
            messages = [{"role": role, "content": text} for role, text in said]
            farm.project.write(f"transcripts/{n // 1000}/{n}.json", json.dumps({"messages": messages}))
        farm.start("executor", "grader")
        started, memory, count = time.monotonic(), [], 0
        with farm.project.start("lint", "transcripts", "--json", "--broker", farm.url, stderr=None) as lint:
            for count, _ in enumerate(lint.stdout, 1):
                if count in (size // 10, size * 98 // 100):  # The last sample while the process still lives.
                    memory.append((resident_mb(lint), farm.redis.client.info("memory")["used_memory"] / 2**20))
        seconds = time.monotonic() - started
    if lint.returncode or count != size:
        sys.exit(f"Only {count} results came, and the exit code was {lint.returncode}.")
    (ours, theirs), (ours_later, theirs_later) = memory
    print(f"{size:,} transcripts in {seconds:.1f} s: {size / seconds:,.0f} a second (goal: 500 or more)")
    print(
        f"MB at {size // 10:,} and at the end: dispatcher {ours:.0f} and {ours_later:.0f}, "
        f"Redis {theirs:.1f} and {theirs_later:.1f} (goal: flat)"
    )


def urgent(size=1000):
    """A merge request's run, behind a backlog of one-second cases on two slots."""
    with throwaway_farm("bwrap") as farm:
        project, keys, client = farm.project, Keys("executor"), farm.redis.client
        scripted_cases(project, size, under="nightly", before="sleep 1")
        project.commit()
        scripted_cases(project, 1, under="changed", before="sleep 1")
        project.commit()
        farm.start("executor", "grader")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

        def runs(name):
            return {key.decode().removeprefix(name("")).partition(".")[0] for key in client.keys(name("*"))}

        with project.start(*RUN, "nightly", "--broker", farm.url, **quiet) as backlog:
            try:
                wait_until(lambda: finished_trials(project) >= 2, 300)
                known, typed = runs(keys.job), time.monotonic()
                with project.start(*RUN, "changed", "--changed", "HEAD~1", "--broker", farm.url, **quiet):
                    wait_until(lambda: runs(keys.job) - known)
                    queued = time.monotonic()
                    wait_until(lambda: runs(keys.claim) - known)
                    begun = time.monotonic()
            finally:
                backlog.terminate()
    print(
        f"Behind {size:,} cases of 1 s, an urgent trial began {begun - queued:.2f} s after it was queued (goal: 2 s), "
        f"{begun - typed:.2f} s after the command"
    )


def waiting(size=200):
    """Trials of three 2 s model calls, on 50 slots."""
    with throwaway_farm("bwrap") as farm, ScriptedModel() as model:
        project, model.latency_s = farm.project, 2
        project.use_model(model)
        project.adder()
        model.script("Add up adder.", "adder", "python3 {skill}/scripts/add.py numbers.txt > sum.txt")
        farm.start_worker("executor", jobs=50)
        farm.start("grader")
        seconds, ideal = timed(project, "--trials", size, "--broker", farm.url), -(-size // 50) * 6
    print(f"{size} trials in {seconds:.1f} s: {seconds / ideal:.2f} times the ideal {ideal} s (goal: 1.3)")


def overhead(size=40):
    """Docker cases on four slots, through Celery and on local pools."""
    with throwaway_farm("docker") as farm:
        scripted_cases(farm.project, size)
        farm.start("executor", "grader", jobs=4)
        local, celery = timed(farm.project, "--jobs", 4), timed(farm.project, "--broker", farm.url)
    print(f"{size} Docker cases: Celery {celery:.1f} s, local {local:.1f} s: {celery / local:.2f} times (goal: 1.25)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for benchmark in (sweep, urgent, waiting, overhead):
        command = commands.add_parser(benchmark.__name__, help=benchmark.__doc__)
        command.add_argument("--size", type=int, default=benchmark.__defaults__[0])
        command.set_defaults(benchmark=benchmark)
    options = parser.parse_args()
    options.benchmark(options.size)


if __name__ == "__main__":
    main()
