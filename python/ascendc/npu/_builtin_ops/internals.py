"""The private torch APIs that the built-in ops need."""

import contextlib
from collections.abc import Iterator

import torch


def borrow(
    address: int, dtype: torch.dtype, sizes: list[int], strides: list[int], device: torch.device
) -> torch.Tensor:
    """Returns a tensor on memory that it does not own."""
    if 0 in sizes:
        return torch.empty(sizes, dtype=dtype, device=device)
    elements = 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    storage = torch._C._construct_storage_from_data_pointer(address, device, elements * dtype.itemsize)
    return torch.empty(0, dtype=dtype, device=device).set_(storage, 0, sizes, strides)


@contextlib.contextmanager
def below_modes() -> Iterator[None]:
    """A card's op is one launch, which neither autocast nor a Python mode sees into."""
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch._C._DisableAutocast():
        yield
