"""The SDK's exceptions and warnings."""


class BuildError(RuntimeError):
    """A source did not compile, or there is no toolchain to compile it with."""


class KernelError(RuntimeError):
    """A kernel, or its launch, did something that fails on the chip."""


class GraphError(RuntimeError):
    """A graph was captured or replayed in a way that cannot work."""


class CaptureRefusedError(GraphError):
    """A capture met work that a graph cannot hold, such as a wait for the device. That work can still run eagerly."""


class CheckWarning(UserWarning):
    """The checker saw something that may go wrong on the chip."""


class AccuracyWarning(UserWarning):
    """A generated kernel, a declared op or a fusion gave other values than plain PyTorch."""


for _error in (BuildError, KernelError, GraphError, CheckWarning, AccuracyWarning):
    _error.__module__ = "ascendc"
