"""Print the environment of `ascendc run`, for `eval "$(ascendc env)"`."""

import argparse
import shlex

from ascendc.compiler.toolkit import folder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("variable", nargs="?", help="print only this variable's value")


def main(arguments: argparse.Namespace) -> int | str:
    changes = folder.environment()
    if arguments.variable is None:
        print(*(f"export {name}={shlex.quote(value)}" for name, value in changes.items()), sep="\n")
    elif arguments.variable in changes:
        print(changes[arguments.variable])
    else:
        return f"ascendc env does not set {arguments.variable}. It sets: {', '.join(changes)}."
    return 0
