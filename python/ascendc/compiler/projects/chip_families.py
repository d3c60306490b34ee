"""The families of chips, under the names that AddConfig and a project's build give them."""

from ascendc import _runtime
from ascendc._errors import BuildError

# Each with a model, to suggest as ASCENDC_SOC. The models are in csrc/runtime/include/ascendc/chip.h.
FAMILIES = {"ascend910b": "Ascend910B1", "ascend910_93": "Ascend910_9391"}


def current() -> str:
    """That of the chip that ASCENDC_SOC names. Projects are built for it."""
    try:
        _runtime.initialize()
    except RuntimeError as error:
        raise BuildError(str(error)) from None
    return _runtime.chip().family


def family_of(name: str) -> str | None:
    """Takes a family or a model, such as Ascend910B2. Returns None for a chip that the SDK does not model."""
    return next((family for family in FAMILIES if name.lower().startswith(family)), None)
