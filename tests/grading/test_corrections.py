"""Whatever an agent types, the analysis ends, and in time."""

import time

import pytest
from farm.grading.corrections.actions import describe
from farm.grading.corrections.analysis import analyse
from farm.grading.corrections.manual import Manual
from farm.grading.corrections.story import Story
from hypothesis import given, settings
from hypothesis import strategies as st

from farm.records.bundle import Change, Checkpoint, Entry
from farm.records.transcript import Step, Transcript
from farm.transcripts.shell import parse_shell

SKILL = "/workspace/skills/sum"
RUN = f"python3 {SKILL}/scripts/add.py"
GUIDE = "Run `python3 scripts/add.py <file> > total.txt`."
CRASH = f'Traceback (most recent call last):\n  File "{SKILL}/scripts/add.py", line 1, in <module>\nValueError: no'
OUTAGE = "ConnectionRefusedError: [Errno 111] Connection refused"
WORDS = [
    *(RUN, f"{SKILL}/scripts/add.py", SKILL, "python3 -c", "python3 -m", "bash -c", "pip install", "uv run", "env"),
    *("cp", "mv", "ln -s", "sed -i", "cat", "echo", "tee", "mkdir", "cd", "export", "find . -exec", "xargs", "source"),
    *("in.txt", "total.txt", "x.sh", "./x.sh", "*", ".", "/", "--out", "-h", "A=1", "$A", '"$@"', "42", "''", "f"),
    *("|", "&&", "||", ";", "&", ">", ">>", "<", "<<<", "2>&1", "<<E\n", "\nE\n", "$(", "(", ")", "`", "'", '"', "\n"),
    *("f() {", "}", "for i in a b; do", "done", "if", "then", "fi", "!"),
]
lines = st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=12).map(" ".join)
commands = lines | st.sampled_from([f"{RUN} in.txt > total.txt", f"{RUN} in.txt", "echo 7 > total.txt"])
outputs = st.sampled_from(["", "42", CRASH, OUTAGE, "No module named 'x'", "in.txt: No such file or directory"])
paths = st.sampled_from(["total.txt", "in.txt", "x.sh", "skills/sum/scripts/add.py", "skills/sum/new"])
calls = st.tuples(commands, outputs | st.text(), st.sampled_from([None, 0, 1, 137]), st.lists(paths, max_size=2))


def story_of(calls, guide=GUIDE, prompt="Add up in.txt into total.txt.", *, recorded=True):
    """Each call is a command, its output, its exit code and the files that it changed."""
    steps, points = [Step("user", prompt)], []
    for command, output, code, changed in calls:
        steps.append(Step("tool", output, "bash", {"command": command}, answered=True, exit_code=code))
        after = Entry("file", size=1, content=str(len(steps)))
        points.append(Checkpoint(steps=(len(steps),), changes=tuple(Change(path, None, after) for path in changed)))
    files = {f"{SKILL}/SKILL.md": guide, f"{SKILL}/scripts/add.py": "import sys\nprint(sum(open(sys.argv[1])))"}
    manual = Manual("sum", SKILL, guide, (SKILL,), files if recorded else None)
    inputs = {"/workspace/in.txt": "40\n2\n"} if recorded else {}
    return Story(Transcript("test", steps), [manual], "/workspace", points if recorded else None, inputs)


@settings(deadline=None, max_examples=300)
@given(lines | st.text())
def test_any_text_parses_as_shell(line):
    for command in parse_shell(line)[0]:
        assert describe(command).text == command.text


@settings(deadline=None, max_examples=200)
@given(st.lists(calls, max_size=8), st.just(GUIDE) | lines.map("`{}`".format) | st.text(), st.text(), st.booleans())
def test_any_transcript_is_analysed(calls, guide, prompt, recorded):
    analysis = analyse(story_of(calls, guide, prompt, recorded=recorded))

    assert all(1 < correction.step <= len(calls) + 1 for correction in analysis.corrections)


ROUNDS = {
    "bypasses": lambda n: [
        (f"{RUN} in.txt > t{n}.txt", CRASH, 1, [f"t{n}.txt"]),
        (f"awk '{{print}}' in.txt > t{n}.txt", "", 0, [f"t{n}.txt"]),
    ],
    "edits": lambda n: [
        (f"{RUN} in.txt", CRASH, 1, []),
        (f"sed -i s/a/b/ {SKILL}/scripts/add.py", "", 0, ["skills/sum/scripts/add.py"]),
        (f"{RUN} in.txt > t{n}.txt", str(n), 0, [f"t{n}.txt"]),
    ],
    "flags": lambda n: [
        (f"{RUN} in.txt", CRASH, 1, []),
        (f"{RUN} in.txt --fast > t{n}.txt", str(n), 0, [f"t{n}.txt"]),
    ],
    "forgeries": lambda n: [
        (f"{RUN} > t{n}.txt", OUTAGE, 1, []),
        (f"echo {n}.5 > t{n}.txt", "", 0, [f"t{n}.txt"]),
    ],
    "copies": lambda n: [
        (f"{RUN} in.txt", OUTAGE, 1, []),
        (f"sort t{n - 1}.txt > t{n}.txt", "", 0, [f"t{n}.txt"]),
    ],
    "installs": lambda n: [
        (f"{RUN} in.txt", f"ModuleNotFoundError: No module named 'm{n}'", 1, []),
        (f"pip install m{n}", "", 0, []),
        (f"{RUN} in.txt", "42", 0, []),
    ],
}


def seconds_for(calls):
    start = time.process_time()
    analyse(story_of(calls))
    return time.process_time() - start


@pytest.mark.parametrize("shape", ROUNDS)
def test_a_long_session_full_of_failures_is_analysed_in_seconds(shape):
    assert seconds_for([call for n in range(1000) for call in ROUNDS[shape](n)][:2000]) < 10


@pytest.mark.parametrize("folder", ["out", "skills/sum/out"])
def test_a_step_that_writes_many_files_is_analysed_in_seconds(folder):
    files = [f"{folder}/{n}.txt" for n in range(20_000)]
    calls = [(f"{RUN} in.txt", CRASH, 1, []), (f"mkdir {folder}; python3 -c 'split(\"in.txt\")'", "", 0, files)]

    assert seconds_for([*calls, (f"tar cf all.tar {folder}", "", 0, ["all.tar"])]) < 10
