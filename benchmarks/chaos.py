"""Runs the same cases calmly, then on a farm whose parts are killed. Exits 1 unless the verdicts are the same.

The seed fixes which cases fail, what is killed, and after how many finished cases.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from collections import Counter, deque
from pathlib import Path

from rig import containers_under, finished_trials, scripted_cases, throwaway_farm, wait_until

VICTIMS = ("executor", "dispatcher", "grader", "redis", "executor", "redis and its data")
RUN = ("run", "--json", "--trials", 1, "--no-suggest", "--fresh")


class Storm:
    def __init__(self, farm):
        self.farm, self.project = farm, farm.project
        self.output = farm.project.root.parent / "result.json"
        farm.start("executor", "executor", "grader", "grader")
        self.pools = {"executor": deque(farm.workers[:2]), "grader": deque(farm.workers[2:])}
        self.dispatch()

    def dispatch(self, *options):
        with self.output.open("w") as output:
            self.dispatcher = self.project.start(
                *RUN, "--broker", self.farm.url, *options, stdout=output, stderr=subprocess.DEVNULL
            )

    def kill(self, victim):
        if victim == "dispatcher":
            self.dispatcher.kill()
            self.dispatcher.wait()
            self.dispatch("--resume", "last")
            self.reaches(finished_trials(self.project) + 1)  # One that starts while Redis is down rightly gives up.
        elif victim in self.pools:
            self.farm.kill(self.pools[victim].popleft())  # The older one, which is surely at work.
            self.pools[victim].append(self.farm.start_worker(victim, wait=False))
        else:
            self.farm.redis.kill(lose_data=victim != "redis")
            time.sleep(0.5)
            self.farm.redis.start()

    def reaches(self, trials):
        """False if the run ended first."""
        wait_until(lambda: finished_trials(self.project) >= trials or self.dispatcher.poll() is not None, 300)
        return self.dispatcher.poll() is None


def verdicts(result):
    return Counter(
        (t["path"], t["case"], t["status"], t["blame"], *((a["id"], a["first_attempt"]) for a in t["assertions"]))
        for t in result["trials"]
    )


def leftovers(farm, sandbox):
    """What outlives the workers' sweeps for 90 s."""
    work, deadline = Path(farm.project.env["FARM_WORK_DIR"]), time.monotonic() + 90
    while True:
        left = [*work.iterdir(), *(containers_under(work) if sandbox == "docker" else ())]
        if not left or time.monotonic() > deadline:
            return len(left)
        time.sleep(0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=24)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sandbox", default="bwrap", choices=("bwrap", "docker", "host"))
    options = parser.parse_args()
    chance, cases = random.Random(options.seed), options.cases
    victims = [VICTIMS[n % len(VICTIMS)] for n in range(options.kills)]
    chance.shuffle(victims)
    moments = sorted(chance.randint(1, cases * 3 // 5) for _ in victims)
    with throwaway_farm(options.sandbox) as farm:
        project, killed = farm.project, Counter()
        project.configure(queue={"lease_s": 4, "worker_wait_s": 120})
        scripted_cases(project, cases, wrong=set(chance.sample(range(cases), cases // 5)))
        calm = verdicts(project.farm(*RUN).json)
        project.home.rename(f"{project.home}-calm")
        started, storm = time.monotonic(), Storm(farm)
        try:
            for moment, victim in zip(moments, victims, strict=True):
                if storm.reaches(moment):
                    storm.kill(victim)
                    killed[victim] += 1
            storm.dispatcher.wait(600)
        finally:
            storm.dispatcher.kill()
        seconds, stormy = time.monotonic() - started, verdicts(json.loads(storm.output.read_text()))
        left = leftovers(farm, options.sandbox)
    statuses, differing = Counter(key[2] for key in stormy.elements()), (calm - stormy) + (stormy - calm)
    print(f"{killed.total()} kills in {seconds:.0f} s: {', '.join(f'{n} {name}' for name, n in killed.items())}")
    print(f"{stormy.total()} verdicts {dict(statuses)}; {differing.total()} differ from the calm run; {left} left over")
    for key in list(differing)[:10]:
        print(key, file=sys.stderr)
    decided = statuses["pass"] + statuses["fail"]
    sys.exit(bool(differing or left or decided != cases or killed.total() < options.kills))


if __name__ == "__main__":
    main()
