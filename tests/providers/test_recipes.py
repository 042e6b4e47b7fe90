"""Each recipe in docs/providers.md, tried by `farm doctor --model` on a server that is as strict as the real one."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from providers.kit import Answer, refusal
from support import wire
from support.model import KEY

PAGE = (Path(__file__).parents[2] / "docs/providers.md").read_text("utf-8")


def recipe(name, site):
    """The page's settings for this model, with the test's server in place of the host."""
    [block] = re.findall(rf"(?s)```toml\n(\[models\.{name}\].*?)```", PAGE)
    model = tomllib.loads(block)["models"][name]
    return model | {"base_url": re.sub(r"^https?://[^/]+", site.url, model["base_url"])}


def obliging(body):
    move = wire.Move("", "bash", {"command": "echo ready"}) if body.get("tools") else wire.Move('{"word": "ready"}')
    return Answer(wire.chat(move)[0])


def azure(visit, body):
    if visit.path != "/openai/deployments/DEPLOYMENT/chat/completions?api-version=2024-10-21":
        return refusal(404, "Resource not found", code="404")
    if visit.headers["api-key"] != KEY or "authorization" in visit.headers:
        return refusal(401, "Access denied due to invalid subscription key", code="401")
    if "max_tokens" in body:
        words = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
        return refusal(400, words, code="unsupported_parameter")
    return obliging(body)


def openrouter(visit, body):
    if (visit.path, visit.headers["authorization"]) != ("/api/v1/chat/completions", f"Bearer {KEY}"):
        return refusal(401, "No auth credentials found", code=401)
    if len(visit.server.visits) == 2:  # The first visit is doctor's look at the address.
        return refusal(200, "Provider returned error", code=429, metadata={"raw": "Rate-limited upstream"})
    return Answer("\n   \n" + json.dumps(obliging(body).body))  # Blanks keep the connection open.


def ollama(visit, body):
    if visit.path != "/v1/chat/completions":
        return Answer("404 page not found", 404)
    if body["model"] == "gemma" and body.get("tools"):
        return refusal(400, "gemma does not support tools", type="api_error", code=None)
    return obliging(body)


def vllm(visit, body):
    if (visit.path, visit.headers["authorization"]) != ("/v1/chat/completions", f"Bearer {KEY}"):
        return Answer({"error": "Unauthorized"}, 401)
    if (limit := body["max_tokens"]) > 4096 - 50:
        words = (
            f"This model's maximum context length is 4096 tokens. However, you requested {limit + 50} tokens "
            f"(50 in the messages, {limit} in the completion)."
        )
        return Answer({"object": "error", "message": words, "type": "BadRequestError", "code": 400}, 400)
    return obliging(body)


def doctor(project, site, server, *options, **changes):
    """The findings of doctor's calls, by role."""
    site.answer = lambda visit: server(visit, json.loads(visit.body)).send(visit)
    model = recipe(server.__name__, site) | changes
    project.configure(models={"main": model}, run={"model": "main"})
    project.env[model.get("api_key_env", "UNUSED")] = KEY
    checks = project.farm("doctor", "--json", *options).json["checks"]
    return {check["name"].split()[-1]: check for check in checks if check["name"].startswith("main as ")}


@pytest.mark.parametrize("server", [azure, openrouter, ollama, vllm])
def test_a_recipe_works_as_agent_and_as_judge(project, site, server):
    found = doctor(project, site, server, "--model", "main")

    assert {role: check["state"] for role, check in found.items()} == {"agent": "ok", "judge": "ok"}, found


@pytest.mark.parametrize(
    ("server", "changes", "judge", "said", "remedy"),
    [
        (azure, {"api_key_header": "authorization"}, "broken", "Access denied", "AZURE_OPENAI_API_KEY"),
        (ollama, {"model": "gemma"}, "ok", "does not support tools", "choose a model"),
    ],
)
def test_doctor_quotes_a_refusal_and_says_what_to_change(project, site, server, changes, judge, said, remedy):
    found = doctor(project, site, server, "--model", "main", **changes)

    assert (found["agent"]["state"], found["judge"]["state"]) == ("broken", judge)
    assert said in found["agent"]["detail"]
    assert remedy in found["agent"]["remedy"]


def test_doctor_finds_a_model_that_only_talks_of_tools(project, model):
    project.use_model(model)

    done = project.farm("doctor", "--model", "main")

    assert (done.code, "asked to call a tool, and only said: Done." in done.out) == (1, True)


def test_doctor_calls_no_model_unless_it_is_given_one(project, model):
    project.use_model(model, judge=True)

    assert (project.farm("doctor").code, model.last_headers) == (0, None)


def test_a_run_that_a_model_ended_points_to_the_doctor_for_that_model(project, model):
    project.adder()
    project.use_model(model, name="keyless")
    del project.env["TEST_MODEL_KEY"]

    assert "farm doctor --model keyless" in project.farm("run").out
