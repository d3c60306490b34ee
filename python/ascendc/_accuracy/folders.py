"""Saves and loads the folder of a kernel, op or fusion: a script that repeats a call, and files of arguments."""

import hashlib
import itertools
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import torch

from ascendc import config, engines
from ascendc._accuracy import comparison, copies
from ascendc._tensors import tensors_in

FORMAT = 1

_SCRIPT = '''\
"""Repeats one call of {title}, alone, and compares it with plain PyTorch.

Run it with the path of a data file, or with none for this folder's last failure. The exit status is 1 if they differ.
"""

import math
import operator
import os
import sys
from math import inf, nan

import torch
from torch import device

import ascendc

FORMAT = {format}

{body}

if __name__ == "__main__":
    os.environ.setdefault("ASCENDC_ENGINE", {engine!r})
    sys.exit(ascendc.testing.reproduce(globals(), *sys.argv[1:]))
'''


class Folder:
    def __init__(self, title: str, body: str) -> None:
        self._text = _SCRIPT.format(title=title, body=body.strip(), format=FORMAT, engine=engines.current().name)
        name = hashlib.sha256(self._text.encode()).hexdigest()[:16]
        self.path = _root() / name
        self.script = self.path / f"{name}.py"

    def save(self, args: Any, path: Path | None = None) -> Path:
        """Writes the script, and saves the arguments in `path`, or by default in a new data_fail_<n>.pth."""
        self.path.mkdir(parents=True, exist_ok=True)
        if not self.script.exists():  # The user may have edited it.
            self.script.write_text(self._text, encoding="utf-8")
        failures = (self.path / f"data_fail_{number}.pth" for number in itertools.count())
        path = path or next(itertools.filterfalse(Path.exists, failures))
        path.parent.mkdir(parents=True, exist_ok=True)
        record = {
            "format": FORMAT,
            "args": copies.copy_storages(list(args), lambda _: "cpu"),
            "is_on_npu": [not tensor.is_cpu for tensor in tensors_in(args)],
            "tolerances": dict(config.acc_comp_tol),
        }
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:  # So that no reader sees a partial file.
            torch.save(record, draft := Path(scratch) / path.name)
            draft.replace(path)
        return path


def check_format(version: object, path: str | os.PathLike[str]) -> None:
    if not isinstance(version, int):
        raise ValueError(f"{path} is not from the accuracy check. Name a data.pth or a data_fail_<n>.pth.")
    if version > FORMAT:
        raise ValueError(f"{path} has format {version}, and this ascendc-ops reads up to {FORMAT}. Upgrade it.")


def latest_data(folder: Path) -> Path:
    matches = ((re.fullmatch(r"data_fail_(\d+)\.pth", file.name), file) for file in folder.iterdir())
    failures = {int(match[1]): file for match, file in matches if match}
    return failures[max(failures)] if failures else folder / "data.pth"


def load(path: str | os.PathLike[str]) -> tuple[list[Any], comparison.ToleranceTable]:
    record = torch.load(path, weights_only=True)
    check_format(record.get("format") if isinstance(record, dict) else None, path)
    is_on_npu = iter(record["is_on_npu"])
    return copies.copy_storages(record["args"], lambda _: "npu" if next(is_on_npu) else None), record["tolerances"]


def _root() -> Path:
    if config.traced_fx_graph_cache:
        return Path(config.traced_fx_graph_cache).expanduser().absolute()
    from torch._inductor.runtime.cache_dir_utils import cache_dir, default_cache_dir

    # While its caches are off, Inductor's cache_dir is a temporary folder, which it removes after compiling.
    is_temporary = torch._inductor.config.force_disable_caches
    return Path(default_cache_dir() if is_temporary else cache_dir()) / "traced_fx_graph_cache"
