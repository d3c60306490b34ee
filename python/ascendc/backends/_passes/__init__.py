"""The passes over an ATen graph, in their order."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

from torch.fx import GraphModule

from ascendc.backends import _aliasing, _analysis
from ascendc.backends._dynamo import Role
from ascendc.backends._options import Options
from ascendc.backends._passes import cats, custom_mutations, noops, reinplace


def optimize(
    module: GraphModule, examples: Sequence[Any], role: Role, options: Options, observe: Callable[[str], object]
) -> collections.Counter[str]:
    """Rewrites the graph, and returns the fusions that fired. `observe` is called with each pass's name, after it."""
    fused = collections.Counter[str]()

    def run(name: str, is_wanted: object, rewrite: Callable[[], object]) -> None:
        if is_wanted:
            rewrite()
            module.graph.eliminate_dead_code()
            observe(name)

    def run_custom(name: str) -> None:
        def rewrite() -> None:
            getattr(options, name)(module, examples, options)
            _analysis.propagate_values(module)

        run(name, getattr(options, name), rewrite)

    def fuse_patterns() -> None:
        from ascendc.backends._fusion.fuse import fuse  # Here, because torch's matcher takes a second to import.

        fused.update(fuse(module, options.skipped_fusions))

    # Passes that move reads past each other are sound only while nothing is written in between.
    run(
        "remove_noop_ops",
        options.remove_noop_ops and _aliasing.is_functional(module.graph),
        lambda: noops.remove(module.graph),
    )
    run_custom("post_grad_custom_pre_pass")
    run("pattern_fusion_pass", options.pattern_fusion_pass and _aliasing.is_functional(module.graph), fuse_patterns)
    run_custom("post_grad_custom_post_pass")
    graph = module.graph
    run("remove_cat_ops", options.remove_cat_ops and _aliasing.is_functional(graph), lambda: cats.remove(graph))
    run("custom_mutations", True, lambda: custom_mutations.unwrap(graph))
    run("input_inplace_pass", options.input_inplace_pass, lambda: reinplace.inputs(graph, role.outputs_aliasing_inputs))
    run("inplace_pass", options.inplace_pass, lambda: reinplace.intermediates(graph))
    module.graph.lint()
    return fused
