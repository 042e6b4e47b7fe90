"""Asks a chain of models one question, and takes the first reply that has the right form."""

import json
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from farm.errors import BudgetError, ModelError
from farm.models.dialects.base import Image
from farm.models.endpoint import Endpoint, RejectedError, Request
from farm.models.keys import resolve_model
from farm.models.meter import Meter
from farm.models.speakers import speaker_for
from farm.records.base import digest_of
from farm.records.usage import Usage
from farm.settings import ModelSettings
from farm.text import one_line
from farm.transcripts.builder import Builder
from farm.transcripts.messages import Json
from farm.worker import Worker

Form = TypeVar("Form", bound=BaseModel)
_TRIES = 2


@dataclass(frozen=True)
class Question(Generic[Form]):
    instructions: str  # The same for every question of its kind, so that providers can cache it.
    evidence: Callable[[int], str]  # Fitted to this many characters.
    form: type[Form]
    check: Callable[[Form], object] = lambda answer: None  # Raises ValueError, saying what is wrong.
    images: Sequence[Image] = ()


@dataclass(frozen=True)
class Answer(Generic[Form]):
    value: Form
    judge: str
    saw_images: bool


@dataclass(frozen=True)
class _Posed:
    """A question as one model gets it."""

    model: ModelSettings
    system: str
    prompt: str
    images: Sequence[Image]
    key: str  # Under which its reply is remembered.


class Judge:
    def __init__(self, chain: Sequence[str], worker: Worker, sample: int = 0) -> None:
        self._chain, self._worker, self._sample = chain, worker, sample
        self.meter = Meter(worker)

    def ask(self, question: Question[Form]) -> Answer[Form]:
        """Raises ModelError or BudgetError; a judge's failure is never an answer."""
        if not self._chain:
            raise ModelError("No judge is set.", "Pass --model, or name one under [judge] chain in farm.toml.")
        failures: list[ModelError | BudgetError] = []
        # What any judge has said stands, so a verdict does not change when an earlier judge comes back.
        for may_call in (False, True):
            for name in self._chain:
                try:
                    if answer := self._ask_one(name, question, may_call):
                        return answer
                except (ModelError, BudgetError) as failure:
                    if may_call:
                        failures.append(failure)
        raise type(failures[0])(" ".join(failure.reason for failure in failures), failures[0].remedy)

    def _ask_one(self, name: str, question: Question[Form], may_call: bool) -> Answer[Form] | None:
        shared, posed = self._worker.shared, self._pose(name, question)
        # A fresh run knows only what was said to that run.
        key = f"{posed.key}-{self._worker.run}" if self._worker.fresh else posed.key
        known = shared.recall(key)
        if known is None and may_call:
            value = self._until_valid(name, posed.model, question, posed.system, posed.prompt, posed.images)
            known = shared.remember(key, value.model_dump_json())
            if self._worker.fresh:
                self._forget_older_replies(question)
                shared.remember(posed.key, known)
        return None if known is None else Answer(question.form.model_validate_json(known), name, bool(posed.images))

    def _pose(self, name: str, question: Question[Form]) -> _Posed:
        model = resolve_model(self._worker.settings, name, needs_key=False)
        sees = model.api != "command" and (model.base_url is None if model.images is None else model.images)
        schema, images = _schema(question.form), question.images if sees else ()
        system = f"{question.instructions}\n\nReply with one JSON object of this schema, and nothing else:\n{schema}"
        prompt = question.evidence(model.context_chars)
        key = digest_of(json.dumps([model.api, model.base_url, model.model, model.command, system, prompt, images]))
        if self._sample:
            key += f"-{self._sample}"
        if self._worker.repeat > 1:
            key += f"-repeat-{self._worker.repeat}"
        return _Posed(model, system, prompt, images, key)

    def _forget_older_replies(self, question: Question[Form]) -> None:
        """Of every judge in the chain, or an earlier judge's old reply would come before a later one's new reply."""
        for name in self._chain:
            with suppress(ModelError):
                self._worker.shared.forget(self._pose(name, question).key)

    def _until_valid(
        self,
        name: str,
        model: ModelSettings,
        question: Question[Form],
        system: str,
        prompt: str,
        images: Sequence[Image],
    ) -> Form:
        complaint = problem = ""
        for _ in range(_TRIES):
            if model.api == "command":
                text = self._run(name, model, f"{system}\n\n{prompt}{complaint}")
            else:
                text = self._call(name, system, prompt + complaint, images, json.loads(_schema(question.form)))
            try:
                value = question.form.model_validate_json(_json_in(text))
                question.check(value)
                return value
            except ValidationError as error:
                problem = "; ".join(f"{'.'.join(map(str, e['loc']))} {e['msg']}" for e in error.errors()[:3])
            except ValueError as error:
                problem = str(error)
            complaint = f"\n\nYour last reply was refused: {problem}. Reply again, in full."
        raise ModelError(f"{name} gave no valid reply in {_TRIES} tries: {one_line(problem)}.", "Use a stronger judge.")

    def _call(self, name: str, system: str, prompt: str, images: Sequence[Image], schema: Json) -> str:
        endpoint = Endpoint(name, self._worker, self.meter)
        speaker = speaker_for(endpoint.model)

        def request(wanted: Json | None) -> Request:
            body = speaker.request(endpoint.model, system, [speaker.user(prompt, images)], (), wanted)
            return Request(speaker, speaker.path(endpoint.model), body)

        if endpoint.model.subscription:
            from farm.models.subscription import ask_through_claude_code  # Other judges need no sandbox.

            reply = ask_through_claude_code(endpoint, self._worker, system, prompt, images)
        else:
            try:
                reply = endpoint.send(request(schema))
            except RejectedError:  # Not every server enforces schemas; the reply is checked here in any case.
                reply = endpoint.send(request(None))
        if failure := reply.unfinished():
            raise failure
        log = Builder("")
        for message in reply.messages:
            speaker.add(log, message)
        return log.transcript.answer

    def _run(self, name: str, model: ModelSettings, prompt: str) -> str:
        self.meter.check(model.price)
        try:
            with tempfile.TemporaryDirectory() as empty:
                done = subprocess.run(
                    model.command, input=prompt.encode(), capture_output=True, cwd=empty, timeout=model.timeout_s
                )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ModelError(f"{name} could not be run: {error}.", "Check its `command`.") from None
        if done.returncode:
            raise ModelError(f"{name} exited with code {done.returncode}.", "Run its `command` by hand to see why.")
        self.meter.charge(Usage(input_tokens=len(prompt) // 4, output_tokens=len(done.stdout) // 4), model.price)
        return done.stdout.decode(errors="replace")


def _json_in(text: str) -> str:
    """Models wrap JSON in fences, or think aloud first."""
    text = re.sub(r"(?s)\A.*</think>", "", text)
    if "{" not in text:
        raise ValueError("the reply held no JSON object")
    return text[text.find("{") : text.rfind("}") + 1]


@cache
def _schema(form: type[BaseModel]) -> str:
    """Providers that enforce a schema want every field required. A reply may still leave out one with a default."""
    schema = form.model_json_schema()
    for part in (schema, *schema.get("$defs", {}).values()):
        part["required"] = list(part.get("properties", ()))
        part.pop("title", None)
        for field in part.get("properties", {}).values():
            field.pop("default", None)
            field.pop("title", None)
    return json.dumps(schema)


def fenced(evidence: str) -> str:
    """Evidence cannot close its own fence, since the fence's name depends on the evidence."""
    tag = f"evidence-{digest_of(evidence)[:12]}"
    return f"<{tag}>\n{evidence}\n</{tag}>"
