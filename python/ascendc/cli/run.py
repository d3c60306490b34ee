"""Run a command in an environment where `torch_npu`, `bisheng` and the vendor's toolkit are this SDK's."""

import argparse
import os
import sys

from ascendc.compiler.toolkit import folder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND...", help="for example: python test.py")


def main(arguments: argparse.Namespace) -> int | str:
    command = arguments.command[arguments.command[:1] == ["--"] :]
    if not command:
        return "ascendc run needs a command, as in `ascendc run python test.py`."
    environment = {**os.environ, **folder.environment()}
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        print(f"ascendc run: cannot start {command[0]!r}: {error.strerror}.", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
