"""The settings of one compilation. Every front end translates its own configuration into these."""

import dataclasses
import difflib
import os
from collections.abc import Callable, Mapping
from typing import Any

_VENDOR_ONLY = (
    "static_kernel_compile",
    "disable_static_kernel_compile_cache",
    "super_kernel_optimize",
    "super_kernel_optimize_options",
    "super_kernel_debug_options",
)
_CHOICES = {"capture_error_mode": ("global", "thread_local", "relaxed"), "data_dump_stage": ("optimized", "original")}


@dataclasses.dataclass(frozen=True)
class _PassOptions:
    """These options change the optimised graph. The others only affect how it is run."""

    inplace_pass: bool = True
    input_inplace_pass: bool = True
    remove_noop_ops: bool = True
    remove_cat_ops: bool = True
    pattern_fusion_pass: bool = True
    fuse_cube_ops: bool = False  # PyTorch's own products are often faster.
    post_grad_custom_pre_pass: Callable[..., object] | None = None
    post_grad_custom_post_pass: Callable[..., object] | None = None


@dataclasses.dataclass(frozen=True)
class Options(_PassOptions):
    """The fields are `npugraph_ex`'s options, which docs/compile.md explains."""

    force_eager: bool = False
    force_recapture: bool = False
    capture_limit: int = 64
    capture_error_mode: str | None = None  # None means "thread_local", which leaves other threads alone.
    clone_input: bool = True
    clone_output: bool | None = None  # With None, results are copied, but the checker warns as if they were not.
    use_graph_pool: tuple[int, int] | None = None
    reuse_graph_pool_in_same_fx: bool = True
    frozen_parameter: bool = False
    deadlock_check: bool = False
    dump_tensor_data: bool = False
    data_dump_stage: str = "optimized"
    data_dump_dir: str | os.PathLike[str] = "./"
    # Only other front ends can set the remaining fields.
    debug_dir: str | os.PathLike[str] | None = None
    skipped_fusions: frozenset[str] = frozenset()
    decompositions: Mapping[Any, Callable[..., Any]] = dataclasses.field(default_factory=dict)

    @classmethod
    def parse(cls, given: Mapping[str, Any] | None) -> "Options":
        if given is not None and not isinstance(given, Mapping):
            raise ValueError(f"options must be a dict, as in options={{'force_eager': True}}, but got {given!r}.")
        for name, value in (given or {}).items():
            check_option(name, value)
        return cls(**{name: value for name, value in (given or {}).items() if name in NAMES})


_INTERNAL = ("debug_dir", "skipped_fusions", "decompositions")
NAMES = tuple(field.name for field in dataclasses.fields(Options) if field.name not in _INTERNAL)
GRAPH_SHAPING = tuple(field.name for field in dataclasses.fields(_PassOptions))


def check_option(name: str, value: Any, label: str = "") -> None:
    """`label` is another front end's name for the option."""
    if name in _VENDOR_ONLY:
        if value not in (False, None):
            raise ValueError(
                f"Option '{name}' needs the vendor's graph compiler, which ascendc-ops does not have. Leave it out: it "
                "changes speed on a card, and no value."
            )
    elif name not in NAMES:
        close = difflib.get_close_matches(str(name), NAMES, n=1)
        remedy = f"Did you mean '{close[0]}'?" if close else f"The options are: {', '.join(sorted(NAMES))}."
        raise ValueError(f"Invalid option '{name}'. {remedy}")
    elif wanted := _unmet_rule(name, value):
        label = label or f"Option '{name}'"
        raise ValueError(f"{label} must be {wanted}, but got {value!r}.")


def _unmet_rule(name: str, value: Any) -> str | None:
    if name in _CHOICES:
        holds, rule = isinstance(value, str) and value in _CHOICES[name], f"one of {_CHOICES[name]}"
    elif name == "capture_limit":
        holds, rule = type(value) is int and value >= 1, "an int of at least 1"
    elif name == "use_graph_pool":
        holds = value is None or (isinstance(value, tuple) and [type(part) for part in value] == [int, int])
        rule = "None or a handle from torch.npu.graph_pool_handle()"
    elif name.startswith("post_grad_custom"):
        holds, rule = value is None or callable(value), "None or a function of (gm, example_inputs, config)"
    elif name == "data_dump_dir":
        holds, rule = isinstance(value, str | os.PathLike), "a path"
    else:
        holds, rule = isinstance(value, bool), "True or False"
    return None if holds else rule
