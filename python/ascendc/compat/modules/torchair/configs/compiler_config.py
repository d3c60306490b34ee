"""`CompilerConfig`, and which option of `npugraph_ex` each of its settings stands for."""

import copy
import dataclasses
import difflib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ascendc.backends._options import Options, check_option

__all__ = ["CompilerConfig"]

Decompositions = Mapping[Any, Callable[..., Any]] | None


class Setting:
    def __init__(self, default: Any = None, option: str = "", *, negated: bool = False, choices: tuple = ()) -> None:
        """A value must suit the `option` that the setting stands for, or be among its `choices`, if it has either."""
        self.default, self.option, self.negated, self.choices = default, option, negated, choices
        self.given, self.is_assigned = default, False

    def assign(self, name: str, value: Any) -> None:
        if self.option:
            check_option(self.option, value, label=name)
        if self.choices and not any(type(value) is type(choice) and value == choice for choice in self.choices):
            raise ValueError(f"{name} must be one of {self.choices}, but got {value!r}.")
        self.given, self.is_assigned = value, True

    @property
    def value(self) -> Any:
        """Switches and numbers read as text, as upstream's do."""
        return str(int(self.given)) if isinstance(self.given, int) else self.given

    def __bool__(self) -> bool:
        return bool(self.given)

    def __eq__(self, other: object) -> bool:
        return bool(self.given == other.given if isinstance(other, Setting) else other in (self.given, self.value))

    def __repr__(self) -> str:
        return repr(self.given)


class Group:
    _path: str
    _members: dict[str, "Group | Setting"]

    def __init__(self, layout: Mapping[str, Any], path: str = "") -> None:
        members = {
            name: copy.copy(member) if isinstance(member, Setting) else Group(member, f"{path}{name}.")
            for name, member in layout.items()
        }
        vars(self).update(_path=path, _members=members)

    def __getattr__(self, name: str) -> Any:
        if not vars(self):  # `copy` looks for attributes before it has filled in the new object.
            raise AttributeError(name)
        if name not in self._members:
            close = difflib.get_close_matches(name, self._members, n=1)
            remedy = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(self._members)}."
            raise _UnknownSettingError(f"CompilerConfig has no setting {self._path}{name}. {remedy}")
        return self._members[name]

    def __setattr__(self, name: str, value: Any) -> None:
        member = self.__getattr__(name)
        if isinstance(member, Group):
            raise ValueError(f"{self._path}{name} is a group. Assign to one of: {', '.join(member._members)}.")
        member.assign(self._path + name, value.given if isinstance(value, Setting) else value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Group) and self._members == other._members

    def __repr__(self) -> str:
        changed = (f"{name}={setting!r}" for name, setting in settings_of(self) if setting.given != setting.default)
        return f"{type(self).__name__}({', '.join(changed)})"


class _UnknownSettingError(ValueError, AttributeError):
    """torchair raises a ValueError, while `hasattr` and `copy` need an AttributeError."""


def settings_of(group: Group) -> Iterator[tuple[str, Setting]]:
    for name, member in group._members.items():
        if isinstance(member, Group):
            yield from settings_of(member)
        else:
            yield group._path + name, member


def _one_of(*choices: Any) -> Setting:
    return Setting(choices[0], choices=choices)


_OFF, _ON = _one_of(False, True), _one_of(True, False)

# A setting that names no option controls the vendor's graph engine or its dumps, and has no effect here.
_LAYOUT = {
    "mode": _one_of("max-autotune", "reduce-overhead", "npugraph_ex"),
    "post_grad_custom_pre_pass": Setting(None, "post_grad_custom_pre_pass"),
    "post_grad_custom_post_pass": Setting(None, "post_grad_custom_post_pass"),
    "debug": {
        "run_eagerly": Setting(False, "force_eager"),
        "graph_dump": {"type": _one_of(None, "txt", "pbtxt", "py"), "path": Setting(), "_path": Setting()},
        "data_dump": {"type": _one_of(None, "npy"), "filter": Setting(), "path": Setting(), "_path": Setting()},
        "fx_summary": {"type": _one_of(None, "csv"), "skip_compile": _ON},
        "aclgraph": {
            "clone_input": Setting(True, "clone_input"),
            "disable_mempool_reuse_in_same_fx": Setting(False, "reuse_graph_pool_in_same_fx", negated=True),
            "disable_reinplace_inplaceable_ops_pass": Setting(False, "inplace_pass", negated=True),
            "disable_reinplace_input_mutated_ops_pass": Setting(False, "input_inplace_pass", negated=True),
            "enable_output_clone": Setting(False, "clone_output"),
            "remove_cat_ops": Setting(True, "remove_cat_ops"),
            "static_capture_size_limit": Setting(64, "capture_limit"),
        },
    },
    "experimental_config": {
        "frozen_parameter": Setting(False, "frozen_parameter"),
        "pattern_fusion_pass": Setting(True, "pattern_fusion_pass"),
        "remove_noop_ops": Setting(True, "remove_noop_ops"),
        "keep_inference_input_mutations": _ON,
        "tiling_schedule_optimize": _OFF,
        "enable_view_optimize": _ON,
        "enable_ref_data": _OFF,
        "cc_parallel_enable": _OFF,
        "topology_sorting_strategy": _one_of("DFS", "BFS", "RDFS", "StableRDFS"),
    },
    "aclgraph_config": {"use_custom_pool": Setting(None, "use_graph_pool")},
    "export": {"experimental": {"enable_lite_export": _OFF}},
    "dump_config": {
        "enable_dump": _OFF,
        "dump_layer": Setting(),
        "dump_mode": Setting("all"),
        "dump_path": Setting("./"),
        "dump_step": Setting(),
    },
    "inference_config": {"dynamic_gears_merge_policy": _one_of("zip", "product")},
    "ge_config": {
        "enable_single_stream": _OFF,
        "oo_level": Setting("O3"),
        "optimization_switch": Setting(),
        "aicore_num": Setting(),
    },
    "fusion_config": {"fusion_switch_file": Setting()},
    "aoe_config": {"aoe_mode": Setting(), "work_path": Setting("./"), "aoe_config_file": Setting()},
}
_DUMP_SWITCHES = ("debug.graph_dump.type", "debug.data_dump.type", "debug.fx_summary.type", "dump_config.enable_dump")


class CompilerConfig(Group):
    """Assign a setting plainly, as in `config.debug.run_eagerly = True`, and read it with `.value`."""

    def __init__(self) -> None:
        super().__init__(_LAYOUT)


def options_of(config: CompilerConfig, decompositions: Decompositions = None) -> Options:
    if not isinstance(config, CompilerConfig):
        raise TypeError(f"Expected a torchair.CompilerConfig, but got {config!r}.")
    settings = dict(settings_of(config))
    for name in _DUMP_SWITCHES:
        if settings[name]:
            raise ValueError(
                f"{name} asks for a dump from the vendor's graph engine, which ascendc-ops does not have. Set "
                "TORCH_COMPILE_DEBUG=1 for the graphs, or npugraph_ex's option dump_tensor_data for the tensors."
            )
    assigned = (item for item in settings.values() if item.option and item.is_assigned)
    options = Options.parse({item.option: not item.given if item.negated else item.given for item in assigned})
    return dataclasses.replace(options, decompositions=dict(decompositions or {}))
