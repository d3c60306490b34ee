"""What a script that the accuracy check saved runs."""

import importlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ascendc import _startup
from ascendc._accuracy import copies
from ascendc._accuracy import folders
from ascendc._accuracy import check

_TRIALS = {
    "kernel": ("ascendc.backends._inductor.kernel_check", "KernelTrial"),
    "op": ("ascendc.library._op_accuracy", "OpTrial"),
    "fusion": ("ascendc.backends._fusion.fusion_check", "FusionTrial"),
}


def reproduce(script: Mapping[str, Any], data: str | os.PathLike[str] | None = None) -> int:
    """Repeats a saved call, prints the verdict, and returns 1 if it differs from plain PyTorch and otherwise 0.

    Args:
        script: The globals of a script that the accuracy check or a dump has saved.
        data: The file with the arguments. By default the last failure beside the script, or else its data.pth.
    """
    folders.check_format(script["FORMAT"], script["__file__"])
    _startup.bring_up()
    path = Path(data) if data else folders.latest_data(Path(script["__file__"]).parent)
    args, tolerances = folders.load(path)
    module, name = _TRIALS[script["KIND"]]
    subject: check.Trial = getattr(importlib.import_module(module), name).from_script(script)
    with check.unobserved():
        before = copies.kept_from(subject.written(args), args)
        found = subject.run(args)
    if not found:
        print(f"{subject.title} ran on {path.name}. It has no result that can be compared.")
    elif divergence := subject.compare(before, found, tolerances):
        print(f"CHECK ACCURACY FAILED! In {subject.title}, on {path.name}:\n  {divergence.label} {divergence.words}")
        return 1
    else:
        print(f"{subject.title} agrees with plain PyTorch on {path.name}.")
    return 0
