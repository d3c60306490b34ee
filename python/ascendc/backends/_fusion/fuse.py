"""Applies the fusions in order: first those that users registered, and then the shipped ones."""

import collections
import functools
from collections.abc import Collection, Sequence
from typing import Any

from torch._inductor import pattern_matcher as matching
from torch.fx import GraphModule

from ascendc.backends import _analysis
from ascendc.backends._fusion import activations, fusion_record, norms, products, registered, rotary
from ascendc.backends._fusion.patterns import AnyOf, Fusion, Match, Pattern

_SHIPPED = (norms.RMS_NORM, norms.ADALN, *rotary.ROTARIES, activations.SWIGLU, *activations.GELUS)


def fuse(module: GraphModule, skipped: Collection[str], uses_cube: bool) -> collections.Counter[str]:
    """Returns how often each fusion was applied."""
    with fusion_record.recording(module):
        counts = _apply_registered(module)
        if _analysis.computes_on_npu(module):
            shipped = [*products.FUSIONS, *_SHIPPED] if uses_cube else _SHIPPED
            counts += _apply(module, [fusion for fusion in shipped if fusion.name not in skipped])
        if counts["rms_norm"] and "add_rms_norm" not in skipped:
            with_sum = _apply(module, [norms.add_rms_norm()])
            counts += with_sum
            counts["rms_norm"] -= with_sum["add_rms_norm"]
    return +counts


def _apply_registered(module: GraphModule) -> collections.Counter[str]:
    counts = collections.Counter[str]()
    for registration in registered.registrations:
        before = set(module.graph.nodes)
        if count := registration.table.apply(module.graph):
            counts[registration.name] += count
            # A replacement goes in before the pattern's first output, which may be before its last input.
            matching.stable_topological_sort(module.graph)
            for node in set(module.graph.nodes) - before:
                node.meta["fusion"] = registration.name
    return counts


def _apply(module: GraphModule, fusions: Sequence[Fusion]) -> collections.Counter[str]:
    """Returns counts by name. The matcher starts at the graph's end, so the larger of two nested patterns wins."""
    counts, table = collections.Counter[str](), matching.PatternMatcherPass()

    def handle(fusion: Fusion, match: Match, /, **named: Any) -> None:
        graph, last = module.graph, match.output_node()
        previous = last.prev
        with graph.inserting_before(last):
            result = fusion.rewrite(match, **named)
        if result is None:
            while last.prev is not previous:  # Leftover new nodes would count as users in the next match.
                graph.erase_node(last.prev)
            return
        counts[fusion.name] += 1
        result.meta["fusion"] = fusion.name
        last.replace_all_uses_with(result)
        for node in sorted(set(match.nodes), reverse=True):
            if not node.users:
                graph.erase_node(node)

    for fusion in fusions:
        for root in _roots(fusion.pattern):
            matching.register_graph_pattern(root, pass_dict=table)(functools.partial(handle, fusion))
    table.apply(module.graph)
    module.graph.eliminate_dead_code()
    return counts


def _roots(pattern: Pattern) -> list[Pattern]:
    """Splits a pattern into its alternatives, because the matcher indexes each pattern by its last op."""
    if not isinstance(pattern, AnyOf):
        return [pattern]
    return [root for alternative in pattern.alternatives for root in _roots(alternative)]
