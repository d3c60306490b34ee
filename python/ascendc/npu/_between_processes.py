"""What torch.multiprocessing does with npu memory, which no other process can map."""

from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.multiprocessing import reductions


def register() -> None:
    ForkingPickler.register(torch.UntypedStorage, _reduce)


def _reduce(storage: torch.UntypedStorage) -> Any:
    if storage.device.type != "npu":
        return reductions.reduce_storage(storage)
    # A worker gives its batch away, so a copy serves. An error there would leave the loader waiting for ever.
    if torch.utils.data.get_worker_info() is not None:
        return _moved, (storage.cpu(), storage.device)
    raise RuntimeError("Processes cannot share an npu tensor. Send `tensor.cpu()`, and move it back on arrival.")


def _moved(storage: torch.UntypedStorage, device: torch.device) -> torch.UntypedStorage:
    return torch.UntypedStorage(storage.nbytes(), device=device).copy_(storage)
