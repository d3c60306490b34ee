"""The `ascendc` command. Each subcommand is a module with a docstring, `configure(parser)` and `main(arguments)`."""

import argparse
import sys
from collections.abc import Sequence
from importlib import metadata

from ascendc.cli import run

_COMMANDS = {"run": run}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="ascendc", description="AscendC operators for PyTorch, without a card.")
    parser.add_argument("--version", action="version", version=metadata.version("ascendc-ops"))
    subparsers = parser.add_subparsers(title="commands", dest="subcommand", metavar="COMMAND", required=True)
    for name, command in _COMMANDS.items():
        command.configure(subparsers.add_parser(name, help=command.__doc__, description=command.__doc__))
    arguments = parser.parse_args(argv)
    sys.exit(_COMMANDS[arguments.subcommand].main(arguments))
