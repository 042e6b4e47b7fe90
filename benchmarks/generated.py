"""Seeded inputs."""

import json
from contextlib import contextmanager

from support.model import ScriptedModel

_SYLLABLES = [consonant + vowel for consonant in "bdgklmnprstvz" for vowel in "aeiou"]


def word(draw):
    return "".join(draw.choices(_SYLLABLES, k=2))


def prose(draw, words):
    return " ".join(word(draw) for _ in range(words))


def marketplace(bench, draw, number, under=lambda at: "skills", triggers=False):
    """Skills of one case each. Every tenth depends on the one before it, and each has a file that git ignores."""
    bench.write(".gitignore", "__pycache__/\n")
    for at in range(number):
        name, place = f"skill-{at}", under(at)
        guide = f"Run `python3 scripts/add.py <file> > sum.txt`. See [the notes](notes.md).\n\n{prose(draw, 200)}"
        if place != "skills":
            guide += f"\nThe script lies in ${{CLAUDE_PLUGIN_ROOT}}/skills/{name}/scripts."
        needs = {"depends_on": [f"skill-{at - 1}"]} if at % 10 == 9 else {}
        folder = bench.adder(name, guide=guide, files={"notes.md": prose(draw, 200)}, under=place, **needs)
        bench.write(f"{place}/{name}/scripts/__pycache__/add.pyc", b"")
        text = (folder / "SKILL.md").read_text()
        (folder / "SKILL.md").write_text(text.replace(f"{name} work", prose(draw, 12)))
        if triggers:
            queries = [{"query": prose(draw, 8), "should_trigger": wanted} for wanted in (True, False)]
            bench.write(f"{place}/{name}/evals/triggers.json", queries)


def conversation(draw, calls):
    """Chat messages of an agent at work. One command in ten fails, and is mended."""
    messages, failed = [{"role": "user", "content": f"Make the tests of {prose(draw, 12)} pass."}], None
    for at in range(calls):
        name = failed or word(draw)
        command = draw.choice(
            [f"cat src/{name}.py", f"grep -rn {name} src | head", f"sed -i s/{word(draw)}/{at}/ src/{name}.py"]
        )
        if failed:
            command, result, failed = f"mkdir -p out && python3 src/{name}.py --out out/{at}", "3 passed", None
        elif draw.random() < 0.1 and at < calls - 1:
            command, failed = f"python3 src/{name}.py --out out/{at}", name
            result = f"Exit code 1\nFileNotFoundError: [Errno 2] No such file or directory: 'out/{at}'"
        else:
            result = "\n".join(prose(draw, 8) for _ in range(6))
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        call = {"id": f"call-{at}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return [*messages, {"role": "assistant", "content": f"The tests pass now: {prose(draw, 20)}."}]


@contextmanager
def scripted_model(bench, latency_s=0):
    model = ScriptedModel()
    model.latency_s = latency_s
    bench.use_model(model, judge=True)
    bench.configure(budget={"run_tokens": 10**10, "trial_tokens": 10**10})
    try:
        yield model
    finally:
        model.stop()
