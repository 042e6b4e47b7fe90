"""Paths that read and grade transcripts."""

from functools import partial

from generated import conversation, scripted_model

from support.server import serving


def _reviewed(number, scored=False):
    return lambda done: len(done.lines) == number and (not scored or None not in [r["score"] for r in done.lines])


def _fill(bench, draw, number):
    """Fifty conversations in turn, each with its own request, so that no judge's reply can be reused."""
    bodies = [conversation(draw, 10) for _ in range(50)]
    for at in range(number):
        request = {"role": "user", "content": f"Make the tests of module {at} pass."}
        bench.write(f"logs/{at % 20}/{at}.json", [request, *bodies[at % 50][1:]])


def long_transcript(steps, bench, draw):
    bench.write("long.json", conversation(draw, steps))
    size = f"a transcript of {steps:,} steps"
    bench.time(f"`farm lint`, {size}", "lint", "long.json", "--json", check=_reviewed(1))
    bench.time(f"`farm export`, {size}", "export", "long.json", check=lambda done: len(done.json["steps"]) > steps)
    with scripted_model(bench):
        bench.time(f"`farm grade`, {size}", "grade", "long.json", "--json", "--threshold", 0, check=_reviewed(1, True))


def lint(number, bench, draw):
    _fill(bench, draw, number)
    bench.time(f"`farm lint`, {number:,} files", "lint", "logs", "--json", check=_reviewed(number), goal_mb=200)


def slow_judge(number, bench, draw):
    _fill(bench, draw, number)
    with scripted_model(bench, latency_s=0.2) as model:
        bench.time(
            f"`farm grade`, {number:,} transcripts, a judge that takes 200 ms",
            *("grade", "logs", "--json", "--threshold", 0),
            check=lambda done: _reviewed(number, True)(done) and len(model.judge_requests) == number,
        )


def arena(bench, draw):
    with scripted_model(bench), serving(bench) as client:
        for steps in (5, 500, 5000):
            bodies = [{"transcript": conversation(draw, steps), "threshold": 0} for _ in range(3)]
            bench.request(
                f"POST /api/mco/arena-grade, {steps:,} steps",
                lambda repeat, bodies=bodies: client.post("/api/mco/arena-grade", json=bodies[repeat]),
                '"pass":true',
            )
        bench.request("GET /api/mco/arena-info", lambda _: client.get("/api/mco/arena-info"), "bash_recovery")


PATHS = {
    **{f"transcript-{steps}": partial(long_transcript, steps) for steps in (500, 5000)},
    **{f"lint-{number}": partial(lint, number) for number in (2000, 20_000)},
    **{f"judge-{number}": partial(slow_judge, number) for number in (200, 2000)},
    "arena": arena,
}
