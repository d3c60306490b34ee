class BuildError(RuntimeError):
    """A source did not compile, or there is no toolchain to compile it with."""


class KernelError(RuntimeError):
    """A kernel, or its launch, did something that fails on the chip."""


class GraphError(RuntimeError):
    """A graph was captured or replayed in a way that cannot work."""


for _error in (BuildError, KernelError, GraphError):
    _error.__module__ = "ascendc"
