"""Picks the reader for a contract file."""

from pathlib import Path

from farm.errors import InputError
from farm.inputs import parse_json, parse_yaml, read_text
from farm.records.contract import Tier
from farm.skills.contracts.common import ContractFile, broken_case
from farm.skills.contracts.eval_config import read_eval_config
from farm.skills.contracts.evals_json import is_trigger_set, read_evals
from farm.skills.problems import warning
from farm.skills.walk import EVALS_FILES


def load_contract_file(path: Path, source: str) -> ContractFile | None:
    """None for a file that only lies among contracts, such as stored results."""
    name = path.name.lower()
    tier: Tier = "eval.config" if name == "eval.config" else "evals.json"
    is_contract = name == "eval.config" or name in EVALS_FILES
    if not is_contract and not name.endswith(".json"):
        remedy = "to run its cases here, write them in eval.config or evals/evals.json"
        return ContractFile(problems=[warning(f"{source}: unsupported: this is another tool's eval file; {remedy}")])
    try:
        data = _parse(read_text(path, source), name, source)
        if is_contract:
            return read_eval_config(data, source) if tier == "eval.config" else read_evals(data, source)
        return read_evals(data, source, id_prefix="trigger-") if is_trigger_set(data) else None
    except InputError as refusal:
        if is_contract or "trigger" in name or "quer" in name:
            return ContractFile(cases=[broken_case(path.name, "", tier, source, refusal)])
        return None


def _parse(text: str, name: str, source: str) -> object:
    if name.endswith(".jsonl"):
        lines = enumerate(text.split("\n"), 1)
        return [parse_json(line, f"{source}: entry on line {number}") for number, line in lines if line.strip()]
    return parse_yaml(text, source) if name.endswith((".yaml", ".yml")) else parse_json(text, source)
