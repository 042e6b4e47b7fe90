"""Flower for one pool, read-only and behind a login: `python -m workers.flower POOL ADDRESS PORT`.

One Flower sees one key prefix, so each pool needs its own. FARM_BROKER holds that pool's URL.
"""

import os
import sys

from farm.dispatch.broker.connection import celery_app
from farm.dispatch.broker.keys import POOLS, Keys


def main() -> None:
    if len(sys.argv) != 4 or not (os.environ.get("FLOWER_BASIC_AUTH") and os.environ.get("FARM_BROKER")):
        sys.exit("Set FARM_BROKER and FLOWER_BASIC_AUTH=user:password, and pass POOL ADDRESS PORT.")
    name, address, port = sys.argv[1:]
    app = celery_app(os.environ["FARM_BROKER"], Keys(next(pool for pool in POOLS if pool == name)))
    app.set_current()
    app.start(["flower", f"--address={address}", f"--port={port}", "--read_only=true", "--max_tasks=2000"])


if __name__ == "__main__":
    main()
