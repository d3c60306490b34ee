"""The libraries that builds link in the vendor's toolkit and in torch_npu. The runtime stands in for all of them."""

import importlib.util
from pathlib import Path

from ascendc import _paths

VENDOR_LIBRARIES = (
    *("ascendcl", "acl_rt", "acl_op_compiler", "runtime", "ascend_hal"),
    *(
        "platform",
        "register",
        "rt2_registry",
        "tiling_api",
        "exe_graph",
        "graph",
        "graph_base",
        "metadef",
        "opp_registry",
    ),
    *("nnopbase", "opapi", "opapi_math", "opapi_nn"),
    *("ascendalog", "unified_dlog", "error_manager", "ascend_dump", "profapi", "msprofiler", "mmpa", "c_sec"),
)
TORCH_NPU = "libtorch_npu.so"

_RUNTIME = "libascendc_runtime.so"
# The linker takes a symbol from the first library that has it. libtorch_python repeats some symbols of the others, so
# it comes last, and a program that has no Python never needs it.
_TORCH_LIBRARIES = ("libc10.so", "libtorch_cpu.so", "libtorch_python.so")


def torch_library_dir() -> Path | None:
    """Returns None if torch is not installed, since a pure C++ project does not need it."""
    spec = importlib.util.find_spec("torch")
    return Path(spec.origin).with_name("lib") if spec and spec.origin else None


def write(folder: Path) -> None:
    for name in (_RUNTIME, *(f"lib{name}.so" for name in VENDOR_LIBRARIES)):
        (folder / name).symlink_to(_paths.library_dir() / _RUNTIME)

    # Bindings count on the real libtorch_npu to bring torch's libraries. This linker script adds those that they use.
    dependencies = ["-lstdc++"]
    if torch_dir := torch_library_dir():
        (folder / "torch").symlink_to(torch_dir)
        dependencies += [f"torch/{name}" for name in _TORCH_LIBRARIES]
    (folder / TORCH_NPU).write_text(f"INPUT({_RUNTIME} AS_NEEDED({' '.join(dependencies)}))\n", encoding="utf-8")


def is_the_vendors(name: str, folders: list[Path]) -> bool:
    """Whether `-l<name>` means the toolkit's library. A project may have its own `graph` or `runtime` in `folders`."""
    own_folders = [folder for folder in folders if not (folder / "libascendcl.so").exists()]
    is_own = any((folder / f"lib{name}{suffix}").exists() for folder in own_folders for suffix in (".so", ".a"))
    return name in VENDOR_LIBRARIES and not is_own
