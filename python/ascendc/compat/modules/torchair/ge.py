"""The names that a converter for the vendor's graph compiler uses. No converter is ever called here."""

from typing import Any, NoReturn


class Tensor:
    """A value in the vendor's graph. Converters name it in their annotations."""


class TensorSpec:
    """The dtype and shape of a converter's result."""


def custom_op(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(
        "torchair.ge.custom_op builds a graph for the vendor's compiler, which ascendc-ops does not have. Call the op "
        "through torch.ops: torch.compile runs its npu kernel."
    )
