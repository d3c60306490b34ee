"""The folder of one kernel, op or fusion: a script that repeats a call, and the arguments of calls."""

import hashlib
import itertools
import os
import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ascendc import config, engines
from ascendc._accuracy import copies
from ascendc._accuracy import comparison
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


class Data(NamedTuple):
    args: list[Any]
    tolerances: comparison.Tolerances


class Folder:
    def __init__(self, title: str, body: str) -> None:
        self._text = _SCRIPT.format(title=title, body=body.strip(), format=FORMAT, engine=engines.current().name)
        name = hashlib.sha256(self._text.encode()).hexdigest()[:16]
        self.path = _root() / name
        self.script = self.path / f"{name}.py"

    def save(self, args: Any, path: Path | None = None) -> Path:
        """Without a path, as a failure. Earlier failures are never overwritten."""
        self.path.mkdir(parents=True, exist_ok=True)
        if not self.script.exists():  # Its user may have edited it.
            self.script.write_text(self._text, encoding="utf-8")
        failures = (self.path / f"data_fail_{number}.pth" for number in itertools.count())
        path = path or next(it for it in failures if not it.exists())
        record = {
            "format": FORMAT,
            "args": copies.moved(list(args), lambda _: "cpu"),
            "is_on_npu": [not it.is_cpu for it in tensors_in(args)],
            "tolerances": dict(config.acc_comp_tol),
        }
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:  # So that half a file is never seen.
            torch.save(record, whole := Path(scratch) / path.name)
            whole.replace(path)
        return path


def check_format(version: object, path: str | os.PathLike[str]) -> None:
    if not isinstance(version, int):
        raise ValueError(f"{path} is not from the accuracy check. Name a data.pth or a data_fail_<n>.pth.")
    if version > FORMAT:
        raise ValueError(f"{path} has format {version}, and this ascendc-ops reads up to {FORMAT}. Upgrade it.")


def latest_data(folder: Path) -> Path:
    failures = {
        int(found[1]): it for it in folder.iterdir() if (found := re.fullmatch(r"data_fail_(\d+).pth", it.name))
    }
    return failures[max(failures)] if failures else folder / "data.pth"


def load(path: str | os.PathLike[str]) -> Data:
    record = torch.load(path, weights_only=True)
    check_format(record.get("format") if isinstance(record, dict) else None, path)
    is_on_npu = iter(record["is_on_npu"])
    return Data(copies.moved(record["args"], lambda _: "npu" if next(is_on_npu) else None), record["tolerances"])


def _root() -> Path:
    if config.traced_fx_graph_cache:
        return Path(config.traced_fx_graph_cache).expanduser().absolute()
    from torch._inductor.runtime.cache_dir_utils import cache_dir, default_cache_dir

    # While its caches are off, Inductor works in a folder that it then removes.
    is_lasting = not torch._inductor.config.force_disable_caches
    return Path(cache_dir() if is_lasting else default_cache_dir()) / "traced_fx_graph_cache"
