import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

import farm
from farm.errors import InputError
from farm.inputs import parse_toml
from farm.onboarding.schemas import schema_of
from farm.settings import parse_settings
from farm.skills.catalog import find_skills
from farm.skills.contracts.common import unique
from farm.skills.contracts.eval_config import Eval, read_eval_config
from farm.skills.contracts.evals_json import read_evals

PACKAGE, CONFIGS = Path(farm.__file__).parent, Path(__file__).parents[2] / "configs"
CASE = {"prompt": "Go.", "assertions": ["It went."]}


@pytest.fixture
def load(project):
    def skill_with(files, **options):
        project.skill("a", files=files, **options)
        return find_skills([project.root], project.root).chosen[0]

    return skill_with


def assertion_from(check):
    [case] = read_evals([CASE | {"assertions": [check]}], "evals.json").cases
    return case.assertions[0].model_dump(exclude_defaults=True, exclude={"id", "description"})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("evals.json", {"skill_name": "a", "evals": [{"id": 0, "prompt": "Go.", "expectations": ["It went."]}]}),
        ("evals.json", {"cases": [{"id": "0", "task": "Go.", "expected_output": "It went.", "trap": "x"}]}),
        ("evals.json", {"test_cases": [{"id": 0, "prompt": "Go.", "assertions": [{"id": 1, "text": "It went."}]}]}),
        ("evals.json", [{"id": 0, "question": "Go.", "ground_truth": "x", "expected_behavior": ["It went."]}]),
        ("evals.json", {"id": 0, "prompt": "Go.", "assertions": [{"name": "n", "description": "It went."}]}),
        ("evals.json", [{"id": 0, "prompt": "Go.", "assertions": [{"type": "string_match", "text": "It went."}]}]),
        ("evals.jsonl", json.dumps(CASE | {"id": 0}) + "\n\n"),
        ("evals.yaml", "evals:\n- id: 0\n  prompt: Go.\n  assertions: [It went.]"),
    ],
)
def test_every_dialect_gives_the_same_case(load, name, content):
    skill = load({f"evals/{name}": content})
    [case] = skill.cases
    assert (case.id, case.prompt, skill.tier, skill.problems) == ("0", "Go.", "evals.json", [])
    assert [(a.type, a.text) for a in case.assertions] == [("judge", "It went.")]


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ({"type": "contains_phrase", "phrase": "x", "text": "Says x"}, {"type": "answer_contains", "text": "x"}),
        ({"type": "not_contains", "text": "x"}, {"type": "answer_contains", "text": "x", "negate": True}),
        ({"type": "not_contains_pattern", "pattern": "x"}, {"type": "answer_matches", "pattern": "x", "negate": True}),
        ({"type": "icontains", "value": "a.b"}, {"type": "answer_matches", "pattern": r"(?i)\Qa.b\E"}),
        ({"type": "regex", "path": "a", "pattern": "x"}, {"type": "file_matches", "path": "a", "pattern": "x"}),
        ({"type": "file_exists", "path": "a"}, {"type": "file_exists", "path": "a"}),
        ({"kind": "script_invoked", "script": "a.py"}, {"type": "command_succeeded", "command": "a.py"}),
        ({"type": "regex", "pattern": "(?<=a)b", "text": "b follows a"}, {"text": "b follows a"}),
        ({"text": "It apologises.", "negate": True}, {"text": "It apologises.", "negate": True}),
    ],
)
def test_check_object_keeps_its_meaning(check, expected):
    assert assertion_from(check) == expected


def test_trigger_set_is_read_and_stored_results_are_not(load):
    queries = [{"query": "Go.", "should_trigger": True}, {"query": "Stay.", "should_trigger": False}]
    skill = load({"evals/queries.json": queries, "evals/results.json": [CASE]})
    found = [(case.id, case.kind, case.should_trigger) for case in skill.cases]
    assert found == [("trigger-1", "trigger", True), ("trigger-2", "trigger", False)]


def test_expected_skill_says_who_should_take_the_prompt(load):
    skill = load({"evals/evals.json": [CASE | {"expected_skill": name} for name in ("a", None, "b")]})
    assert [(c.should_trigger, c.expected_skills) for c in skill.cases] == [(True, ()), (False, ()), (None, ("b",))]


def test_two_tiers_add_up_with_their_own_thresholds(load):
    skill = load({"evals/evals.json": [CASE]}, cases=[CASE, CASE | {"pass_threshold": 0.5}], timeout_s=9)
    found = [(case.id, case.tier, case.pass_threshold, case.needs.timeout_s) for case in skill.cases]
    assert found == [("1", "eval.config", 1, 9), ("2", "eval.config", 0.5, 9), ("1-2", "evals.json", 0.8, 9)]


def test_empty_contract_leaves_the_derived_tier(load):
    assert load({"evals/evals.json": []}, timeout_s=9).tier == "derived"


def test_public_form_of_eval_config_loads_unchanged(load):
    case = {"id": "x", "prompt": "Go.", "expected_outcome": "It (1) trains and (2) exports.", "environment": "GPU"}
    public = {"_note": "x", "credentials": ["A", {"name": "B", "description": "x"}], "type": "plugin-workflow-eval"}
    [read] = load({}, cases=[case], plugins={"claude": [{"marketplace": "m", "plugin": "p"}]}, **public).cases
    assert read.needs.credentials == ("A", "B")
    assert [(a.id, a.text) for a in read.assertions] == [
        ("outcome-1", "It … trains and"),
        ("outcome-2", "It … exports."),
    ]


def test_environment_declared_beside_evals_is_asked_for(load):
    config = "harbor:\n  pass_threshold: 0.6\n  pre_agent_setup: make\n  runtime_env: {KEY: '${KEY}', MODE: 1}"
    files = {"evals/evals.json": [CASE], "evals/config.yml": config, "evals/environment/Dockerfile": "FROM x"}
    [case] = load(files).cases
    needs = case.needs
    assert (needs.credentials, needs.env, needs.setup, case.pass_threshold) == (("KEY",), {"MODE": "1"}, ("make",), 0.6)
    assert needs.dockerfile == "evals/environment/Dockerfile"


@pytest.mark.parametrize("path", ["eval.yaml", "tests/promptfooconfig.yaml", "evals/first/prompt.md"])
def test_another_tools_eval_file_is_named_as_unsupported(load, path):
    [problem] = load({path: "tasks: []"}).problems
    assert str(problem).startswith(f"warning: skills/a/{path}: unsupported")


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"assertions": ["x"]}, "evals[1].prompt: missing; add it"),
        (CASE | {"asertions": []}, 'evals[1].asertions: unknown key; did you mean "assertions"?'),
        (CASE | {"assertions": [{"type": "file_contain"}]}, 'evals[1].assertions[0]: unknown type "file_contain"; cho'),
        (CASE | {"assertions": [{"path": "a"}]}, 'evals[1].assertions[0]: needs a "type"'),
        (CASE | {"assertions": [{"type": "file_exists"}]}, "path: missing; add it"),
        (CASE | {"assertions": [{"type": "answer_matches", "pattern": "("}]}, "pattern: bad pattern"),
        (CASE | {"assertions": "It went."}, "evals[1].assertions: should be a list"),
        ({"prompt": "Go."}, 'case "2" asserts nothing; add assertions'),
        ("Go.", "evals[1]: should be an object"),
    ],
)
def test_broken_case_stays_with_its_file_place_and_remedy(load, case, message):
    good, broken = load({}, cases=[CASE, case]).cases
    assert good.broken is None
    assert broken.broken.startswith("skills/a/eval.config: ")
    assert message in broken.broken


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("eval.config", '{\n"evals": [,]}', "line 2, column 11: not valid JSON"),
        ("eval.config", "", "the file is empty"),
        ("eval.config", {"eval": [CASE]}, 'did you mean "evals"?'),
        ("evals/evals.json", {"scenarios": [CASE]}, "no cases found"),
        ("evals/evals.json", [{"id": 1}], "case 1: has no prompt"),
        ("evals/evals.json", [CASE | {"assertions": [7]}], "an assertion should be text"),
        ("evals/evals.yaml", "- prompt: a: b", "line 1: not valid YAML"),
        ("evals/triggers.json", "[{", "not valid JSON"),
        ("evals/config.yml", "harbor: 3", "harbor: should be an object"),
    ],
)
def test_broken_file_shows_as_a_broken_case(load, path, content, message):
    [case] = load({path: content}).cases
    assert case.broken.startswith(f"skills/a/{path}: ")
    assert message in case.broken


def test_broken_case_fails_the_check_and_keeps_a_run_from_passing(project):
    project.adder(), project.skill("b", cases=[{"id": "x"}])
    done = project.run()
    assert [(trial["status"], trial["blame"]) for trial in done.trials] == [("pass", None), ("error", "eval")]
    assert (done.code, project.farm("check").code != 0) == (3, True)


KEYS = [*Eval.model_fields, "type", "text", "path", "pattern", "phrase", "negate", "expectations", "acceptable_skills"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from(["", " ", "x", "(", "contains", "file_exists"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=6,
)
ENTRIES = st.lists(VALUES | st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=3).map(CASE.__or__), max_size=4)


@given(ENTRIES)
def test_no_entry_is_ever_dropped(entries):
    assert len(read_evals({"evals": entries}, "x").cases) == len(entries)
    assert len(read_eval_config({"evals": entries}, "x").cases) == len(entries)


@given(st.lists(st.sampled_from(["a", "a-2", "a-3", "b"])))
def test_repeated_ids_are_told_apart(ids):
    assert len(set(unique(ids))) == len(ids)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[run]\nsandbx = 'host'", 'run.sandbx: unknown key; did you mean "sandbox"?'),
        ("[run]\nsandbox = 'vm'", "run.sandbox: Input should be 'docker', 'bwrap' or 'host'"),
        ("[judge]\nchain = ['nobody']", "add [models.nobody] to farm.toml"),
        ("[allow]\nhosts = 'a.example.com'", "allow.hosts: should be a list"),
        ("[run\n", "line 1"),
    ],
)
def test_mistake_in_the_settings_is_named(text, message):
    with pytest.raises(InputError, match=r"^farm\.toml: ") as refusal:
        parse_settings(text, "farm.toml")
    assert message in str(refusal.value)


@pytest.mark.parametrize("name", ["eval.config", "farm.toml"])
def test_published_schema_is_current(name):
    published = json.loads((CONFIGS / f"{name}.schema.json").read_bytes())
    assert published == json.loads(schema_of(name)), f"run `farm schema {name} > configs/{name}.schema.json`"


def test_schemas_accept_what_we_ship_and_refuse_mistakes():
    contract, settings = (
        jsonschema.Draft202012Validator(json.loads(schema_of(n))) for n in ("eval.config", "farm.toml")
    )
    demos = [json.loads(path.read_bytes()) for path in (PACKAGE / "demo").rglob("eval.config")]
    shorthands = {"_note": 1, "setup": "make", "credentials": [{"name": "A"}]}
    assert demos
    for data in (*demos, shorthands | {"evals": [CASE | {"id": 1, "assertions": [{"text": "x", "negate": True}]}]}):
        contract.validate(data)
    settings.validate(parse_toml((PACKAGE / "onboarding/templates/farm.toml").read_text("utf-8"), "farm.toml"))
    assert not contract.is_valid({"evals": [CASE | {"assertions": [{"type": "file_exists"}]}]})
    assert not settings.is_valid({"run": {"sandbox": "vm"}})
