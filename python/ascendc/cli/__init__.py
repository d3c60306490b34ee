"""The `ascendc` command. Each subcommand is a module, whose `main` takes the options that are declared here.

Only the chosen module is imported, since most commands never need torch.
"""

import argparse
import importlib
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from ascendc._errors import BuildError
from ascendc.cli.new import SAMPLE_NAMES


def main(argv: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        options = _parse(words)
        sys.exit(importlib.import_module(f"ascendc.cli.{options.pop('subcommand')}").main(**options))
    except BrokenPipeError:
        sys.exit(141)
    except (BuildError, OSError) as error:
        sys.exit(f"ascendc: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parse(words: Sequence[str]) -> dict[str, Any]:
    # The compiler and the toolkit's other programs take the vendor's options, which this parser would reject.
    match words:
        case ["cc" as module, *rest] | ["--program", module, *rest]:
            return {"subcommand": module, "words": rest}

    parser = argparse.ArgumentParser(prog="ascendc", description="AscendC operators for PyTorch, without a card.")
    parser.add_argument("--version", action="version", version=metadata.version("ascendc-ops"))
    subparsers = parser.add_subparsers(title="commands", dest="subcommand", metavar="COMMAND", required=True)

    def add(name: str, purpose: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(name, help=purpose, description=purpose)

    new = add("new", "Start a project from a sample or, inside a project, add one more op.")
    new.add_argument("dir", nargs="?", type=Path, default=Path(), help="its name is the package and the namespace")
    new.add_argument("--sample", choices=SAMPLE_NAMES, default="elementwise", help="default: %(default)s")
    new.add_argument("--op", metavar="NAME", help="the op's name (default: the sample's)")

    test = add("test", "Check every op of a project, with no install: values, views, Meta, gradients and graphs.")
    bench = add("bench", "Time every op of a project against its reference: eager, graphed, and under torch.compile.")
    for each in (test, bench):
        each.add_argument("path", nargs="?", type=Path, default=Path(), help="a project or an op's folder (default: .)")
        each.add_argument("--op", action="append", default=[], help="only this op; repeatable, like the next ones")
        each.add_argument("--dtype", action="append", default=[], help="only this dtype, such as float16")
        each.add_argument("--shape", action="append", default=[], type=_shape, help="only this shape, such as 3x33")
    test.add_argument("--check", action="append", default=[], help="only this row of the table, such as values")
    bench.epilog = "Without --dtype, each op runs in its first. The times say nothing about speed on a card."

    build = add("build", "Build an operator project, and install it as a vendor folder for ASCEND_CUSTOM_OPP_PATH.")
    build.add_argument("path", nargs="?", type=Path, default=Path(), help="holds op_host/ at any depth (default: .)")
    build.add_argument("--prefix", metavar="DIR", type=Path, help="default: PATH/build_out/vendors/customize")
    build.add_argument(
        "-I", dest="include_dirs", metavar="DIR", type=Path, action="append", default=[], help="a folder of headers"
    )
    build.add_argument("--installer", action="store_true", help="also pack the ops as PATH/build_out/custom_opp_*.run")
    build.add_argument("-D", dest="defines", metavar="NAME[=VALUE]", action="append", default=[], help="a macro")

    export = add("export", "Write an op as an operator project that the vendor's toolkit can build without this SDK.")
    export.add_argument("path", nargs="?", type=Path, default=Path(), help="a project or an op's folder (default: .)")
    export.add_argument("--op", metavar="NAME", required=True, help="with or without its namespace")
    export.add_argument("--to", metavar="DIR", type=Path, required=True, help="a new or empty folder")

    run = add("run", "Run a command with this SDK standing in for `torch_npu`, `bisheng` and the vendor's toolkit.")
    run.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND...", help="for example: python test.py")
    env = add("env", 'Print the environment of `ascendc run`, for `eval "$(ascendc env)"`.')
    env.add_argument("variable", nargs="?", help="print only this variable's value")
    add("cc", "Compile AscendC sources, taking the options of the vendor's `bisheng`.").set_defaults(words=[])
    doctor = add("doctor", "Show the engine, chip, toolchain, torch and cache, with the remedy for each fault.")
    doctor.epilog = "The exit status is 1 if anything is wrong."
    return vars(parser.parse_args(words))


def _shape(text: str) -> tuple[int, ...]:
    sizes = text.replace(",", "x").split("x")
    if not all(size.strip().isdecimal() for size in sizes):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape. Write one as 3x33.")
    return tuple(map(int, sizes))
