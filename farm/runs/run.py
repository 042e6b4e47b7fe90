"""`farm run`, from options to a stored result."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from farm.dispatch.backends import open_backend
from farm.dispatch.dispatcher import Backend, Dispatcher, Flow
from farm.dispatch.profile import Profile
from farm.errors import CancelledError, InputError, NoVerdictError
from farm.records.run import Gate, Run, Trial, worst
from farm.runs.plan import Plan, RunOptions
from farm.runs.planning import make_plan
from farm.runs.skills import SkillFlows, Tally
from farm.runs.trials import Trials
from farm.sandbox.choice import sandbox_named, sweep
from farm.settings import Settings
from farm.store.runs import RunKind, Store, new_run_id


class Watcher(Protocol):
    def planned(self, run: str, plan: Plan) -> None:
        """May raise to stop the run before anything is spent."""

    def finished(self, trial: Trial) -> None: ...

    def tick(self) -> None: ...


class Silent:
    def planned(self, run: str, plan: Plan) -> None: ...

    def finished(self, trial: Trial) -> None: ...

    def tick(self) -> None: ...


def run_skills(
    options: RunOptions,
    settings: Settings,
    store: Store,
    watcher: Watcher | None = None,
    *,
    run: str = "",
    label: str = "",
    kind: RunKind = "skills",
) -> Run:
    return carry_out(
        run or new_run_id(),
        lambda: make_plan(options, settings, store.blobs),
        settings,
        store,
        watcher,
        label,
        kind=kind,
        urgent=bool(options.changed),
    )


def stored_plan(store: Store, name: str, kinds: Sequence[RunKind] = ("skills",)) -> Plan:
    entry = store.find(name, kinds)
    if entry.plan is None:
        raise InputError(f"run {entry.run} ended before it had a plan; start a new one")
    return Plan.model_validate_json(store.blobs.get(entry.plan))


def resume_skills(name: str, settings: Settings, store: Store, watcher: Watcher | None = None) -> Run:
    """The stored plan stands. Only the budget, the slots and the broker may be changed."""
    name = store.find(name, ["skills"]).run
    plan = stored_plan(store, name)
    if settings.budget.model_fields_set:
        plan = plan.model_copy(update={"budget": settings.budget})
    resumed = settings.updated(
        "run", **(plan.run_settings | {"jobs": settings.run.jobs or plan.run_settings.get("jobs")})
    )
    return carry_out(store.find(name).run, lambda: plan, resumed, store, watcher, "", urgent=bool(plan.options.changed))


def carry_out(
    run: str,
    planner: Callable[[], Plan],
    settings: Settings,
    store: Store,
    watcher: Watcher | None,
    label: str,
    *,
    kind: RunKind = "skills",
    urgent: bool = False,
    flows_of: Callable[[SkillFlows], Iterable[Flow[Any]]] | None = None,
) -> Run:
    started, watcher, tally = time.monotonic(), watcher or Silent(), Tally()

    def report(trial: Trial) -> None:
        tally.usage += trial.spent
        watcher.finished(trial)

    if not settings.broker and settings.run.sandbox in (None, "docker"):
        sandbox_named("docker")  # Its client is slow to import, so that is done once, before the pools are forked.
    with open_backend(settings, store.home, run, warm=("execute", "grade"), urgent=urgent) as backend:
        plan = planner()
        if flows_of is None:
            _require_models(plan)
        watcher.planned(run, plan)
        trials = Trials(run, plan, store, _profiles(backend, plan, settings), report)
        flows = SkillFlows(trials, settings.run, tally)
        is_new = not store.entries(1, "id = ?", run)  # The plan of a served run may be from another machine.
        with store.running(run, kind, label or Path(plan.root).name, store.blobs.put(plan.model_dump_json().encode())):
            if is_new:
                store.set_tested(run, Path(plan.root))
            stopped = None
            try:
                Dispatcher(run, store, backend, watcher.tick).drive(
                    flows_of(flows) if flows_of else map(flows.test, plan.skills)
                )
            except (KeyboardInterrupt, CancelledError):
                stopped = "The run was stopped."
                if kind == "skills":
                    stopped += f" `farm run --resume {run}` goes on from here."
            except NoVerdictError as failure:
                stopped = str(failure)
            result = _result(run, plan, tally, store, stopped, time.monotonic() - started)
            store.finish(run, result.gate, _headline(result), result.model_dump_json(), complete=not stopped)
    return store.run(run)


def _require_models(plan: Plan) -> None:
    for planned in plan.cases:
        if planned.order and planned.runtime != "script" and not (planned.model or planned.order.replay):
            remedy = "pass --model anthropic/NAME or --model openai/NAME, or set run.model in farm.toml"
            raise InputError(f"the {planned.runtime} runtime needs a model; {remedy}")


def _profiles(backend: Backend, plan: Plan, settings: Settings) -> list[Profile]:
    orders = [planned.order for planned in plan.cases if planned.order]
    if not orders:
        return []
    with suppress(NoVerdictError):  # Each trial then says what is wrong with the sandbox.
        if not settings.broker:
            sweep(settings)
        return backend.profiles({order.needs.image for order in orders if order.needs.image})
    return []


def _result(run: str, plan: Plan, tally: Tally, store: Store, stopped: str | None, duration_s: float) -> Run:
    doubts = [*plan.doubts, *filter(None, [stopped])]
    gates: list[Gate] = [case.gate for case in tally.cases]
    gates += ["undecided"] if doubts else ["pass"] if plan.base and not plan.skills else []
    return Run(
        run=run,
        gate=worst(gates),
        started=store.find(run).started,
        duration_s=round(duration_s, 2),
        interrupted=bool(stopped),
        commit=plan.commit,
        base=plan.base,
        skills=tuple(sorted(tally.skills, key=lambda skill: skill.path)),
        cases=tuple(sorted(tally.cases, key=lambda case: case.path)),
        suggestions=tuple(sorted(tally.suggestions, key=lambda s: (s.tier, s.path, s.id))),
        notes=(*doubts, *plan.notes),
        usage=tally.usage,
    )


def _headline(run: Run) -> str:
    counts = Counter(case.outcome.replace("_", " ") for case in run.cases)
    return ", ".join(f"{number} {outcome}" for outcome, number in counts.most_common()) or "nothing was run"
