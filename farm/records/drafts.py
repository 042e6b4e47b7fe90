"""Cases that a model wrote for a skill without a contract."""

from farm.records.base import Record
from farm.records.usage import Usage


class DraftOrder(Record):
    guide: str
    models: tuple[str, ...]


class Draft(Record):
    prompt: str
    assertions: tuple[str, ...]


class Drafts(Record):
    cases: tuple[Draft, ...]
    usage: Usage
