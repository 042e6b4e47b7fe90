"""Grading one transcript over HTTP."""

import io
from typing import Any, Literal

import orjson
from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from farm.errors import InputError
from farm.grading.hygiene.lint import RULES
from farm.grading.rubrics.loading import BUILT_IN, load_rubric
from farm.grading.rubrics.scoring import HARD_FLAG_COST
from farm.grading.transcripts import review_transcript
from farm.records.review import Review, Scoring
from farm.settings import Settings, farm_home
from farm.store.blobs import FileBlobs
from farm.store.runs import new_run_id
from farm.store.shared import FileShared
from farm.transcripts.reading import read_transcripts
from farm.worker import Worker

_METHOD = (
    "A deterministic lint runs first. A judge then scores each signal that applies, citing steps; counted facts cap "
    f"its scores, and the total is scaled to 100. Each kind of hard flag costs {HARD_FLAG_COST} points and forbids a "
    "pass. With no judge, `score` is null and `pass` is false. Inspired by Agent Arena; these are not Arena's scores."
)


class GradeRequest(BaseModel):
    transcript: str | list[Any] | dict[str, Any] = Field(description="Text with role labels, a log, or its JSON.")
    threshold: float = Field(80, ge=0, le=100)
    rubric: Literal["arena", "quality"] = "arena"


def grading_routes(settings: Settings, shared: FileShared) -> APIRouter:
    routes, rubrics = APIRouter(prefix="/api/mco", tags=["transcripts"]), {name: load_rubric(name) for name in BUILT_IN}

    @routes.post("/arena-grade", response_model=Review)
    def grade(request: GradeRequest) -> Response:
        """One `farm grade` result."""
        given = request.transcript
        try:
            data = given.encode(errors="replace") if isinstance(given, str) else orjson.dumps(given)
        except TypeError as error:
            raise InputError(f"transcript: {error}; send it as text") from None
        transcript, *more = read_transcripts(io.BytesIO(data), "transcript", unlabelled_is_answer=True)
        if more:
            raise InputError(f"transcript: holds {len(more) + 1} transcripts; send one at a time")
        scoring = Scoring(rubric=rubrics[request.rubric], threshold=request.threshold, judges=settings.judges)
        worker = Worker(settings, FileBlobs(farm_home()), shared, new_run_id(), budget=settings.budget)
        return Response(
            review_transcript(transcript, "request", settings.lint.rules, scoring, worker).line(),
            media_type="application/json",
        )

    @routes.get("/arena-info")
    def info() -> dict[str, Any]:
        """The signals, the rules and the method."""
        rules = [
            {"name": name, "severity": rule.severity, "description": rule.description} for name, rule in RULES.items()
        ]
        return {
            "signals": [signal.model_dump(exclude={"measure"}) for signal in rubrics["arena"].signals],
            "rules": rules + [rule.model_dump(exclude={"pattern"}) for rule in settings.lint.rules],
            "threshold": 80,
            "judges": settings.judges,
            "method": _METHOD,
        }

    return routes
