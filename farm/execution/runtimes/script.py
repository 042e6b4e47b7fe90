"""Runs the contract's own commands, with no model."""

from farm.execution.runtimes.base import TRACED, Stage


def run_script(stage: Stage) -> None:
    """Every command runs, even after one fails: each may have an assertion of its own."""
    log = stage.recorder.log
    log.say("user", stage.order.prompts[0])
    for command in stage.order.run:
        call = log.call("", "bash", {"command": command})
        outcome = stage.session.run(command, TRACED)
        log.open_calls.clear()
        call.text, call.exit_code, call.answered = outcome.output, outcome.exit_code, True
        stage.recorder.checkpoint()
    log.say("agent", log.transcript.steps[-1].text if stage.order.run else "")
