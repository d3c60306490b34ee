"""npugraph_ex's `CompilerConfig`."""

from collections.abc import Mapping
from typing import Any

from ascendc.backends._options import NAMES, Options, check_option


class CompilerConfig:
    """The options of `npugraph_ex`, as attributes."""

    mode = "npugraph_ex"

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "mode":
            check_option(name, value)
            super().__setattr__(name, value)
        elif value not in ("npugraph_ex", "reduce-overhead"):
            raise ValueError(f"npugraph_ex has no mode {value!r}. Leave `mode` out.")

    def __getattr__(self, name: str) -> Any:
        if name not in NAMES:
            raise AttributeError(f"npugraph_ex has no option {name!r}. The options are: {', '.join(sorted(NAMES))}.")
        return getattr(Options(), name)


def _process_kwargs_options(config: CompilerConfig, kwargs: Mapping[str, Any]) -> None:
    """Applies the keywords that `torch.compile` gives to a backend."""
    for name, value in (kwargs.get("options") or {}).items():
        setattr(config, name, value)
