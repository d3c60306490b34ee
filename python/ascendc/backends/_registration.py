"""Gives the backends their names. Importing this does so, which happens once Dynamo and the device are both loaded."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import wrapt
from torch.fx import GraphModule

from ascendc import engines
from ascendc.backends import _checkpointing, _dynamo
from ascendc.backends._options import Options
from ascendc.npu import streams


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
    _dynamo.register_backend(name, backend)


def _compile_with_inductor(compile_module: Callable[[], Any], module: GraphModule) -> Any:
    from ascendc.backends import _analysis, _assumptions, _traced_memory

    if not _analysis.mentions_the_npu(module):
        return compile_module()
    return _assumptions.with_eager_fallback(
        compile_module, module, "Inductor", _traced_memory.obstacle_to_inductor(module)
    )


_register("npugraph_ex")
_register("npu")
_register("npugraphs", pattern_fusion_pass=False)
_dynamo.wrap_inductor(_compile_with_inductor)
_dynamo.resolve_the_npu_in_every_trace()
if not engines.current().is_asynchronous:
    _dynamo.allow_compiling_in_a_capture()
_checkpointing.support_random_ops()
_dynamo.trace_streams(streams.Stream, streams.Event)
_dynamo.never_compile_alone(
    streams.Stream.__new__,
    streams.Event.__new__,
    streams.current_stream,
    streams.default_stream,
    streams.set_stream,
    streams.stream.__enter__,
    streams.stream.__exit__,
)


def _register_with_inductor(_compile_fx: object) -> None:
    # Python has not yet made `compile_fx` an attribute of `torch._inductor`, so only a `from` import can reach it.
    import ascendc.backends._inductor.registration  # noqa: F401


wrapt.register_post_import_hook(_register_with_inductor, "torch._inductor.compile_fx")
