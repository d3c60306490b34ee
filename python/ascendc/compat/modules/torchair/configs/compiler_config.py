"""`CompilerConfig`, and which option of `npugraph_ex` each of its settings stands for."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from ascendc.backends._options import Options, check_option

from ._tree import Group, Setting, settings_of

__all__ = ["CompilerConfig"]


class _Option(Setting):
    def __init__(self, option: str, default: Any, *, negated: bool = False) -> None:
        super().__init__(default, self._check)
        self.option, self.negated = option, negated

    def _check(self, name: str, value: Any) -> None:
        try:
            check_option(self.option, value)
        except ValueError as error:
            raise ValueError(str(error).replace(f"Option '{self.option}'", name)) from None


def _one_of(*choices: Any) -> Setting:
    """The first choice is the default."""

    def check(name: str, value: Any) -> None:
        if not any(type(value) is type(choice) and value == choice for choice in choices):
            raise ValueError(f"{name} must be one of {choices}, but got {value!r}.")

    return Setting(choices[0], check)


def _any(default: Any = None) -> Setting:
    return Setting(default, lambda name, value: None)


_OFF, _ON = _one_of(False, True), _one_of(True, False)

# A setting that is not an _Option controls the vendor's graph engine or its dumps, and has no effect here.
_LAYOUT = {
    "mode": _one_of("max-autotune", "reduce-overhead", "npugraph_ex"),
    "post_grad_custom_pre_pass": _Option("post_grad_custom_pre_pass", None),
    "post_grad_custom_post_pass": _Option("post_grad_custom_post_pass", None),
    "debug": {
        "run_eagerly": _Option("force_eager", False),
        "graph_dump": {"type": _one_of(None, "txt", "pbtxt", "py"), "path": _any(), "_path": _any()},
        "data_dump": {"type": _one_of(None, "npy"), "filter": _any(), "path": _any(), "_path": _any()},
        "fx_summary": {"type": _one_of(None, "csv"), "skip_compile": _ON},
        "aclgraph": {
            "clone_input": _Option("clone_input", True),
            "disable_mempool_reuse_in_same_fx": _Option("reuse_graph_pool_in_same_fx", False, negated=True),
            "disable_reinplace_inplaceable_ops_pass": _Option("inplace_pass", False, negated=True),
            "disable_reinplace_input_mutated_ops_pass": _Option("input_inplace_pass", False, negated=True),
            "enable_output_clone": _Option("clone_output", False),
            "remove_cat_ops": _Option("remove_cat_ops", True),
            "static_capture_size_limit": _Option("capture_limit", 64),
        },
    },
    "experimental_config": {
        "frozen_parameter": _Option("frozen_parameter", False),
        "pattern_fusion_pass": _Option("pattern_fusion_pass", True),
        "remove_noop_ops": _Option("remove_noop_ops", True),
        "keep_inference_input_mutations": _ON,
        "tiling_schedule_optimize": _OFF,
        "enable_view_optimize": _ON,
        "enable_ref_data": _OFF,
        "cc_parallel_enable": _OFF,
        "topology_sorting_strategy": _one_of("DFS", "BFS", "RDFS", "StableRDFS"),
    },
    "aclgraph_config": {"use_custom_pool": _Option("use_graph_pool", None)},
    "export": {"experimental": {"enable_lite_export": _OFF}},
    "dump_config": {
        "enable_dump": _OFF,
        "dump_layer": _any(),
        "dump_mode": _any("all"),
        "dump_path": _any("./"),
        "dump_step": _any(),
    },
    "inference_config": {"dynamic_gears_merge_policy": _one_of("zip", "product")},
    "ge_config": {
        "enable_single_stream": _OFF,
        "oo_level": _any("O3"),
        "optimization_switch": _any(),
        "aicore_num": _any(),
    },
    "fusion_config": {"fusion_switch_file": _any()},
    "aoe_config": {"aoe_mode": _any(), "work_path": _any("./"), "aoe_config_file": _any()},
}
_DUMP_SWITCHES = ("debug.graph_dump.type", "debug.data_dump.type", "debug.fx_summary.type", "dump_config.enable_dump")


class CompilerConfig(Group):
    """Assign a setting plainly, as in `config.debug.run_eagerly = True`, and read it with `.value`."""

    def __init__(self) -> None:
        super().__init__(_LAYOUT)


def options_of(config: CompilerConfig, decompositions: Mapping[Any, Callable[..., Any]] | None = None) -> Options:
    if not isinstance(config, CompilerConfig):
        raise TypeError(f"Expected a torchair.CompilerConfig, but got {config!r}.")
    settings = dict(settings_of(config))
    for name in _DUMP_SWITCHES:
        if settings[name]:
            raise ValueError(
                f"{name} asks for a dump from the vendor's graph engine, which ascendc-ops does not have. Set "
                "TORCH_COMPILE_DEBUG=1 for the graphs, or npugraph_ex's option dump_tensor_data for the tensors."
            )
    assigned = (item for item in settings.values() if isinstance(item, _Option) and item.is_assigned)
    options = Options.parse({item.option: not item.given if item.negated else item.given for item in assigned})
    return dataclasses.replace(options, decompositions=dict(decompositions or {}))
