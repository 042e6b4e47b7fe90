"""`farm serve`, as a process."""

import json
from contextlib import contextmanager

import httpx

from support.project import wait_until


@contextmanager
def serving(project, *options, port=0):
    with (
        (project.root.parent / "server.log").open("a") as log,
        project.start("serve", "--json", "--port", port, *options, stderr=log) as process,
    ):
        try:
            url = json.loads(process.stdout.readline())["url"]
            token = project.env.get("FARM_TOKEN")
            with httpx.Client(
                base_url=url, timeout=60, headers={"authorization": f"Bearer {token}"} if token else {}
            ) as client:
                yield client
        finally:
            process.terminate()


def ended(client, run):
    wait_until(lambda: client.get(f"/api/runs/{run}/result").status_code == 200)
    return client.get(f"/api/runs/{run}/result").json()
