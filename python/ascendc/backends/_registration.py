"""Importing this module registers the backends. That happens as soon as Dynamo and the device are both loaded."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import wrapt
from torch._dynamo.backends.registry import register_backend
from torch.fx import GraphModule

from ascendc import engines
from ascendc.backends import _torch_patches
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


def _compile_with_inductor(compile_module: Callable[[], Any], module: GraphModule) -> Any:
    from ascendc.backends import _analysis, _assumptions, _traced_memory

    if not _analysis.has_npu_tensors(module):
        return compile_module()
    reason = _traced_memory.inductor_eager_reason(module)
    return _assumptions.with_eager_fallback(compile_module, module, "Inductor", reason)


_register("npugraph_ex")
_register("npu")
_register("npugraphs", pattern_fusion_pass=False)
_torch_patches.wrap_inductor(_compile_with_inductor)
_torch_patches.bypass_fake_tensor_cache()
if not engines.current().is_asynchronous:
    _torch_patches.allow_compiling_during_capture()
_torch_patches.support_random_ops_in_checkpoints()
_torch_patches.support_streams()


def _register_with_inductor(_compile_fx: object) -> None:
    # Python has not yet made `compile_fx` an attribute of `torch._inductor`, so only a `from` import can reach it.
    import ascendc.backends._inductor.registration  # noqa: F401


wrapt.register_post_import_hook(_register_with_inductor, "torch._inductor.compile_fx")
