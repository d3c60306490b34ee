"""What torch.multiprocessing does with npu memory, which no other process can map."""

from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.multiprocessing import reductions

from ascendc import engines
from ascendc.npu import devices


def register() -> None:
    ForkingPickler.register(torch.UntypedStorage, _reduce)


def _reduce(storage: torch.UntypedStorage) -> Any:
    if storage.device.type != "npu":
        return reductions.reduce_storage(storage)
    # A worker gives its batch away, so a copy serves. An error there would leave the loader waiting for ever.
    if torch.utils.data.get_worker_info() is not None:
        return _moved, (_copied_to_the_host(storage), storage.device)
    raise RuntimeError("Processes cannot share an npu tensor. Send `tensor.cpu()`, and move it back on arrival.")


def _copied_to_the_host(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    """`cpu()` would be refused here, on the queue's thread, whenever the worker is capturing for its next batch."""
    whole = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
    with devices.device(storage.device), engines.current().on_current_stream():
        return torch.ops._ascendc.on_backing(whole, True).to("cpu", copy=True).untyped_storage()


def _moved(storage: torch.UntypedStorage, device: torch.device) -> torch.UntypedStorage:
    return torch.UntypedStorage(storage.nbytes(), device=device).copy_(storage)
