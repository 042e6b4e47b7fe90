import subprocess
import sys
from pathlib import Path

import pytest

from support.services import require_program, require_sandbox


@pytest.mark.slow
def test_killing_every_part_of_the_farm_changes_no_verdict():
    require_sandbox("docker")
    require_program("redis-server")
    script = Path(__file__).parents[2] / "benchmarks/chaos.py"

    done = subprocess.run(
        [sys.executable, script, "--cases", "60", "--kills", "6", "--sandbox", "docker"], capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert "60 verdicts" in done.stdout
