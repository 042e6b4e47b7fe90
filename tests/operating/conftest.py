import threading

import pytest

from support.model import Say
from support.project import Done, wait_until


class Agent:
    """A scripted agent for `adder` skills, whose trials can be held at their first model call."""

    def __init__(self, project, model):
        self._project, self._model, self._gates = project, model, {}
        self.starts = []  # A skill's name, each time that a trial of it begins.
        project.use_model(model)
        project.configure(queue={"lease_s": 3})

    def skill(self, name="adder", held=False, **options):
        self._project.adder(name, **options)
        gate = self._gates[name] = threading.Event()
        if not held:
            gate.set()

        def moves(conversation):
            if 'SKILL.md"' not in conversation:
                self.starts.append(name)
                gate.wait(120)
            folder = f".agents/skills/{name}"
            return [f"cat {folder}/SKILL.md", f"python3 {folder}/scripts/add.py numbers.txt > sum.txt", Say("57.")]

        self._model.scripts[f"Add up {name}."] = moves

    def await_starts(self, count):
        wait_until(lambda: len(self.starts) >= count)

    def let_go(self, *names):
        for name in names or self._gates:
            self._gates[name].set()


@pytest.fixture
def agent(project, model):
    scripted = Agent(project, model)
    yield scripted
    scripted.let_go()


class Background:
    def __init__(self, process):
        self.process = process

    def result(self):
        out, err = self.process.communicate(timeout=120)
        assert "Traceback (most recent call last):\n" not in err, err
        return Done(self.process.returncode, out, err)

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def begin(project):
    """Starts `farm run` without waiting for it."""
    started = []

    def start(*arguments):
        started.append(Background(project.start("run", "--json", *arguments)))
        return started[-1]

    yield start
    for run in started:
        with run.process:
            run.kill()
