"""Copies a kernel's source and headers into an operator package, which builds the kernel from them on first use."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ascendc.compiler.projects.kernels import KernelSource


def copy(kernel: KernelSource, originals: Sequence[Path], target: Path) -> KernelSource:
    """`originals` starts with the source. The files keep their relative places, which their includes depend on."""
    files, folders = ([Path(os.path.normpath(path)) for path in paths] for paths in (originals, kernel.include_dirs))
    root = Path(os.path.commonpath([*(file.parent for file in files), *folders]))
    for folder in (*folders, *(file.parent for file in files)):
        (target / folder.relative_to(root)).mkdir(parents=True, exist_ok=True)
    for original, file in zip(originals, files, strict=True):
        shutil.copyfile(original, target / file.relative_to(root))
    relative = [str(folder.relative_to(root)) for folder in folders]
    return KernelSource(
        str(files[0].relative_to(root)), relative, kernel.defines, original_root=str(root), only_for=kernel.only_for
    )
