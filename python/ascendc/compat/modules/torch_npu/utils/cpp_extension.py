"""`NpuExtension`, for a setup.py that was written for torch_npu."""

from collections.abc import Sequence
from typing import Any

from torch.utils.cpp_extension import CppExtension

from ascendc.compiler.toolkit.folder import toolkit


def NpuExtension(name: str, sources: Sequence[str], *args: Any, **kwargs: Any) -> Any:
    """A `CppExtension` that can include and link torch_npu and the ACL runtime."""
    ours = {
        "include_dirs": str(toolkit() / "include"),
        "library_dirs": str(toolkit() / "lib64"),
        "libraries": "torch_npu",
    }
    kwargs.update({key: [*kwargs.get(key, ()), value] for key, value in ours.items()})
    return CppExtension(name, sources, *args, **kwargs)
