"""Run a command in an environment where `torch_npu` is this SDK's."""

import argparse
import os
import sys
import sysconfig
from pathlib import Path

_MODULES = Path(__file__).resolve().parents[1] / "compat" / "modules"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND...", help="for example: python test.py")


def main(arguments: argparse.Namespace) -> int | str:
    command = arguments.command[arguments.command[:1] == ["--"] :]
    if not command:
        return "ascendc run needs a command, as in `ascendc run python test.py`."
    # This environment's scripts come first, so that `python` has the SDK even where no venv is active.
    search_paths = {"PYTHONPATH": str(_MODULES), "PATH": sysconfig.get_path("scripts")}
    changes = {name: os.pathsep.join(filter(None, [it, os.environ.get(name)])) for name, it in search_paths.items()}
    try:
        os.execvpe(command[0], command, {**os.environ, **changes})
    except OSError as error:
        print(f"ascendc run: cannot start {command[0]!r}: {error.strerror}.", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
