"""What `farm` and `farm-worker` share: how errors become exit codes."""

import gc
import io
import json
import os
import signal
import sys
from collections.abc import Sequence

import typer

from farm.errors import FarmError, InputError
from farm.text import printable


def new_app(help_text: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=help_text,
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )


def run_app(app: typer.Typer, arguments: Sequence[str] | None = None) -> None:
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode:
        # Skills' file names are UTF-8 wherever they run, whatever this shell's locale says.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONUTF8": "1"})
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    gc.set_threshold(100_000, 20, 20)  # Records hold no cycles, and collecting was most of the time to load a run.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A cancelled CI job stops as cleanly as Ctrl-C does.
    try:
        app(args=arguments)
    except SystemExit as ending:
        # Typer and Rich end with 1 on a closed pipe, and here 1 means that a skill failed.
        sys.exit(128 + signal.SIGPIPE if isinstance(ending.__context__, BrokenPipeError) else ending.code)
    except (FarmError, OSError) as error:
        if os.environ.get("FARM_DEBUG"):
            raise
        message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        print(f"error: {printable(message)}", file=sys.stderr)
        if "--json" in sys.argv:
            print(json.dumps({"error": message}))
        sys.exit(2 if isinstance(error, InputError | OSError) else 3)
