"""The statuses that bash notes for each simple command, and that noting them changes nothing."""

import os
import shlex
import shutil
import subprocess
from importlib import resources

import pytest

from execution.kit import ONCE, scripted
from farm.execution.trace import Trace

TRACE_SH = str(resources.files("farm.sandbox") / "inside" / "trace.sh")
OWN_TRAP = "trap 'echo left $?; echo bye' EXIT"


def bash(script, home, **variables):
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)} | variables
    done = subprocess.run(
        [shutil.which("bash"), "-c", script],
        env=environment,
        cwd=home,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    return done.returncode, done.stdout, done.stderr


def exits_of(script, home):
    """Also checks that the script does the same with the trace as without."""
    assert bash(script, home, BASH_ENV=TRACE_SH) == bash(script, home)
    return Trace(home / ".farm-trace").read()


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("false | cat", [("false", 1), ("cat", 0)]),
        ("false; false", [("false", 1), ("false", 1)]),
        ("! false", [("false", 1)]),
        ("false | cat; exit 3", [("false", 1), ("cat", 0), ("exit 3", 3)]),
        ("false; exit", [("false", 1), ("exit", 1)]),
        ("set -e; false; echo never", [("set -e", 0), ("false", 1)]),
        ("set -e; false || true; true", [("set -e", 0), ("false", 1), ("true", 0), ("true", 0)]),
        ("set -eo pipefail; false | cat; echo never", [("set -eo pipefail", 0), ("false", 1), ("cat", 0)]),
        ("set -eu; echo $unset; echo never", [("set -eu", 0), ("echo $unset", 1)]),
        ("die() { exit 4; }; false | cat; die", [("false", 1), ("cat", 0), ("die", 4)]),
        ("set -e; main() { false; true; }; main", [("set -e", 0), ("main", 1)]),
        (f"{OWN_TRAP}; false | cat", [(OWN_TRAP, 0), ("false", 1), ("cat", 0)]),
        (f"{OWN_TRAP}; exit 3", [(OWN_TRAP, 0), ("exit 3", 3)]),
        (f"{OWN_TRAP}; set -e; false", [(OWN_TRAP, 0), ("set -e", 0), ("false", 1)]),
        ("IFS=; false | cat", [("IFS=", 0), ("false", 1), ("cat", 0)]),
        ("false | cat; for x in a; do true; done", [("false", 1), ("cat", 0), ("true", 0)]),
        ("for ((i = 0; i < 2; i++)); do false | cat; done", [("false", 1), ("cat", 0)] * 2),
        ("false; case a in a) true ;; esac", [("false", 1), ("true", 0)]),
        ("false | cat; eval true", [("false", 1), ("cat", 0), ("true", 0)]),
        ("x=$(false) || echo '(a) &' | cat", [("x=$(false)", 1), ("echo '(a) &'", 0), ("cat", 0)]),
        ("false; exec true", [("false", 1)]),
    ],
)
def test_each_command_gets_its_own_status(tmp_path, script, expected):
    assert exits_of(script, tmp_path) == expected


@pytest.mark.parametrize(
    "script",
    [
        'false | true | sh -c "exit 3"; echo "${PIPESTATUS[@]} $?"',
        'mkdir -p made; echo "$_"',
        '[[ abc =~ b ]]; echo "${BASH_REMATCH[0]} $LINENO $- $#"',
        "set -x; echo shown",
        "set -eEu; trap 'echo failed' ERR; true; false",
        "trap 'echo ${PIPESTATUS[@]} $?; exit 9' EXIT; false | true",
        "echo line | { read -r word; echo $word; }; no-such-program",
        "set -eu; for n in {1..500}; do : $n; [ $_ = $n ]; done; false | true; echo ${PIPESTATUS[@]}; exit 6",
    ],
)
def test_a_script_sees_and_does_the_same_when_traced(tmp_path, script):
    exits_of(script, tmp_path)

    assert (tmp_path / ".farm-trace").stat().st_size


@pytest.mark.parametrize("start", ["trap - EXIT", "for n in {1..199}; do :; done", "for n in {1..199}; do :; done; :"])
def test_a_trace_that_breaks_off_gives_no_wrong_status(tmp_path, start):
    assert ("false", 0) not in exits_of(f"{start}; false | cat | cat -u", tmp_path)


@pytest.mark.parametrize(
    "script",
    [
        "true; (exit 3); true",
        "true; false | while read -r line; do :; done",
        "true; { false; } 2>&1 | cat",
        "true; for x in a; do false; done | cat",
        "false; true & wait",
        "true; eval 'false | cat'",
    ],
)
def test_a_line_with_parts_that_bash_does_not_note_gets_no_statuses(tmp_path, script):
    assert exits_of(script, tmp_path) == []


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("false | cat", [("false", 1), ("cat", 0)]),
        ("echo 'a' | grep b # why not", [("echo 'a'", 0), ("grep b", 1)]),
        ("no-such-program | cat | cat", [("no-such-program", 127), ("cat", 0), ("cat", 0)]),
        ("false; true", [("false", 1), ("true", 0)]),
        ("true; false", [("true", 0), ("false", 1)]),
        ("true; false | while read -r line; do :; done", []),
        ("cat <<END | cat\nnever closed", []),
        ("true | true &&", []),
    ],
)
def test_a_command_in_claude_codes_wrapper_gets_its_statuses(tmp_path, command, expected):
    line = f"unalias x 2>/dev/null || true && eval {shlex.quote(command)} < /dev/null && pwd -P >| cwd"

    assert exits_of(line, tmp_path) == expected


def test_a_script_trial_shows_a_failure_behind_a_pipe(project):
    project.skill("piper", cases=[scripted("pipe", "sh -c 'exit 3' | tee out", "set -e; false; true")])

    checkpoints = project.bundle(project.run(*ONCE).trial)["checkpoints"]

    assert [(point["steps"], point["exits"]) for point in checkpoints] == [
        ([2], [["sh -c 'exit 3'", 3], ["tee out", 0]]),
        ([3], [["set -e", 0], ["false", 1]]),
    ]
