"""Loads the shipped ops one at a time. Only the user's own `import ascendc_ops` may register them all."""

import functools

from ascendc import _paths
from ascendc.library import _folders
from ascendc.library._declaration import Op


def shipped_op_names() -> list[str]:
    return [folder.name for folder in _folders.op_folders(_paths.OPS)]


@functools.cache
def load_shipped_op(name: str) -> Op:
    """Registers `torch.ops.ascendc_ops.ascendc_<name>` and no other op. It is safe while tracing or capturing."""
    if name not in shipped_op_names():
        raise LookupError(f"There is no shipped op named {name!r}. They are: {', '.join(shipped_op_names())}.")
    (op,) = _folders.load_op_folder(_paths.OPS / name)
    return op
