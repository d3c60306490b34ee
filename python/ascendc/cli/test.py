"""Check every op of a project, with no install: values, views, Meta, gradients and graph capture."""

import faulthandler
from pathlib import Path

from rich.console import Console

from ascendc.cli._selection import Selection
from ascendc.testing._check_op import CHECKS, run_checks
from ascendc.testing._op_under_test import Shape


def main(path: Path, op: list[str], dtype: list[str], shape: list[Shape], check: list[str]) -> int | str:
    if unknown := set(check) - CHECKS.keys():
        return f"There is no check named {min(unknown)!r}. The checks are: {', '.join(CHECKS)}."
    faulthandler.enable()  # A wild raw pointer cannot be caught, but this shows which op was running.
    selection, results = Selection(path, op, dtype), []
    for tested, folder in selection:
        with Console(stderr=True, markup=False).status("") as status:
            report = run_checks(tested, folder, check or CHECKS, shape, status.update)
        print(report, end="\n\n", flush=True)
        results.append(report.passed)
    failed = results.count(False) + selection.problems
    print(f"{results.count(True)} passed, {failed} failed")
    return 1 if failed else 0
