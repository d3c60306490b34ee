"""The `ascendc` command. Each subcommand is a module with a docstring, `configure(parser)` and `main(arguments)`.

Those modules import torch only once they run, since most commands never need it.
"""

import argparse
import sys
from collections.abc import Sequence
from importlib import metadata

from ascendc._errors import BuildError
from ascendc.cli import bench, cc, doctor, env, new, run, test

_COMMANDS = {"new": new, "test": test, "bench": bench, "run": run, "env": env, "cc": cc, "doctor": doctor}


def main(argv: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        # `cc` bypasses argparse, which would reject a compiler's options.
        arguments = argparse.Namespace(subcommand="cc", words=words[1:]) if words[:1] == ["cc"] else _parse(words)
        sys.exit(_COMMANDS[arguments.subcommand].main(arguments))
    except BrokenPipeError:
        sys.exit(141)
    except (BuildError, OSError) as error:
        sys.exit(f"ascendc: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ascendc", description="AscendC operators for PyTorch, without a card.")
    parser.add_argument("--version", action="version", version=metadata.version("ascendc-ops"))
    subparsers = parser.add_subparsers(title="commands", dest="subcommand", metavar="COMMAND", required=True)
    for name, command in _COMMANDS.items():
        command.configure(subparsers.add_parser(name, help=command.__doc__, description=command.__doc__))
    return parser.parse_args(words)
