"""Each scenario is a skill, what an agent does with it, and the verdict that this should get."""

import tomllib
from pathlib import Path

import pytest

from support.model import Say


def write_scenario(project, model, scenario):
    inputs = {f"evals/files/{name}": text for name, text in scenario.get("inputs", {}).items()}
    case = {"prompt": scenario["prompt"], "files": list(inputs), "assertions": scenario["assertions"]}
    project.skill(scenario["skill"], scenario["guide"], scenario.get("files", {}) | inputs, [case])
    model.script(scenario["prompt"], scenario["skill"], *scenario["steps"], Say(scenario.get("answer", "Done.")))


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("scenarios").glob("*.toml")), ids=lambda path: path.stem
)
def test_scenarios_get_their_verdicts(docker_project, model, path):
    scenarios = tomllib.loads(path.read_text("utf-8"))["scenario"]
    for scenario in scenarios:
        write_scenario(docker_project, model, scenario)
    docker_project.use_model(model)

    trials = {trial["skill"]: trial for trial in docker_project.run("--trials", "1", "--no-suggest").trials}

    def seen(scenario):
        trial = trials[scenario["skill"]]
        kinds = sorted({correction["kind"] for correction in trial["corrections"] if correction["blame"] == "skill"})
        trial = trial | {"corrections": kinds, "assertions": {a["id"]: a["first_attempt"] for a in trial["assertions"]}}
        return {key: trial[key] for key in scenario["expect"]}

    assert {s["skill"]: seen(s) for s in scenarios} == {s["skill"]: s["expect"] for s in scenarios}
