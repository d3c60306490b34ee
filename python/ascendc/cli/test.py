"""Check every op of a project, with no install: values, views, Meta, gradients and graph capture."""

import argparse
import faulthandler

from ascendc._progress import status_line
from ascendc.cli import _selection


def configure(parser: argparse.ArgumentParser) -> None:
    _selection.add_options(parser)
    parser.add_argument("--check", action="append", help="only this row of the table, such as values")


def main(arguments: argparse.Namespace) -> int | str:
    from ascendc.testing._check_op import CHECKS, run_checks

    if unknown := set(arguments.check or ()) - CHECKS.keys():
        return f"There is no check named {min(unknown)!r}. The checks are: {', '.join(CHECKS)}."
    faulthandler.enable()  # A wild raw pointer cannot be caught, but this shows which op was running.
    selection, results = _selection.Selection(arguments), []
    for op, folder in selection:
        with status_line() as show:
            report = run_checks(op, folder, arguments.check or CHECKS, arguments.shape, show)
        print(report, end="\n\n", flush=True)
        results.append(report.passed)
    failed = results.count(False) + selection.problems
    print(f"{results.count(True)} passed, {failed} failed")
    return 1 if failed else 0
