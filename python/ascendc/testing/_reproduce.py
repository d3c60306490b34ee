"""The entry point of the scripts that the accuracy check and the dump save."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ascendc import _startup
from ascendc._accuracy import copies, folders
from ascendc._accuracy.check import AccuracyCheck, isolated
from ascendc.library._op_accuracy import OpCheck


def reproduce(script: Mapping[str, Any], data: str | os.PathLike[str] | None = None) -> int:
    """Repeats a saved call and prints the outcome. Returns 1 if it differs from plain PyTorch, and otherwise 0.

    Args:
        script: The globals of a script that the accuracy check or a dump has saved.
        data: The file with the arguments. By default the last failure beside the script, or else its data.pth.
    """
    folders.check_format(script["FORMAT"], script["__file__"])
    _startup.bring_up()
    path = Path(data) if data else folders.latest_data(Path(script["__file__"]).parent)
    args, tolerances = folders.load(path)
    check = _rebuild_check(script)
    with isolated():
        before = copies.snapshot(args, check.mutated(args))
        results = check.run(args)
    if not results:
        print(f"{check.title} ran on {path.name}. It has no result that can be compared.")
    elif difference := check.compare(before, results, tolerances):
        print(f"CHECK ACCURACY FAILED! In {check.title}, on {path.name}:\n  {difference[1]}")
        return 1
    else:
        print(f"{check.title} agrees with plain PyTorch on {path.name}.")
    return 0


def _rebuild_check(script: Mapping[str, Any]) -> AccuracyCheck:
    if script["KIND"] == "op":
        return OpCheck.from_script(script)
    # These import Dynamo and Inductor, which takes seconds.
    from ascendc.backends._fusion.fusion_check import FusionCheck
    from ascendc.backends._inductor.kernel_check import KernelCheck

    return KernelCheck.from_script(script) if script["KIND"] == "kernel" else FusionCheck.from_script(script)
