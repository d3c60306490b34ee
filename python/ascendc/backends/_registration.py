"""Registers the backends. This module is imported as soon as Dynamo and the device are both loaded."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import wrapt
from torch._dynamo.backends.registry import register_backend
from torch.fx import GraphModule

from ascendc.backends import _torch_patches  # noqa: F401
from ascendc.backends._options import Options


def _register(name: str, **defaults: Any) -> None:
    def backend(
        module: GraphModule,
        example_inputs: Sequence[Any],
        options: Mapping[str, Any] | None = None,
        mode: str | None = None,
    ) -> Callable[..., Any]:
        from ascendc.backends._pipeline import Compiler  # Most processes that import Dynamo never compile.

        if mode not in (None, "default"):
            raise ValueError(f"{name} has no mode {mode!r}. Leave `mode` out.")
        return Compiler(Options.parse({**defaults, **(options or {})}))(module, example_inputs)

    backend.__name__ = name
    register_backend(backend, name=name)


@wrapt.patch_function_wrapper(torch, "_TorchCompileInductorWrapper.__call__")
def _compile_with_inductor(original: Callable[..., Any], _backend: object, args: Any, kwargs: Any) -> Any:
    from ascendc.backends import _analysis, _assumptions, _traced_memory

    module = args[0]
    if not _analysis.has_npu_tensors(module):
        return original(*args, **kwargs)
    reason = _traced_memory.inductor_eager_reason(module)
    return _assumptions.with_eager_fallback(lambda: original(*args, **kwargs), module, "Inductor", reason)


_register("npugraph_ex")
_register("npu")
_register("npugraphs", pattern_fusion_pass=False)


@wrapt.when_imported("torch._inductor.compile_fx")
def _register_with_inductor(_compile_fx: object) -> None:
    # Python has not yet made `compile_fx` an attribute of `torch._inductor`, so only a `from` import can reach it.
    import ascendc.backends._inductor.registration  # noqa: F401
