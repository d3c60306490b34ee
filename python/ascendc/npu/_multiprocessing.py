"""What torch.multiprocessing does with npu memory."""

from typing import Any

import torch
from torch.multiprocessing import reductions

from ascendc import engines
from ascendc.npu import devices


def reduce_npu_storage(storage: torch.UntypedStorage) -> Any:
    """Tells torch.multiprocessing how to send npu memory, which no other process can map."""
    if storage.device.type != "npu":
        return reductions.reduce_storage(storage)
    # A DataLoader worker never reuses its batch, so a copy is enough. An error there would hang the loader.
    if torch.utils.data.get_worker_info() is not None:
        return _copy_to_device, (_copy_to_host(storage), storage.device)
    raise RuntimeError("Processes cannot share an npu tensor. Send `tensor.cpu()`, and move it back on arrival.")


def _copy_to_host(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    """This runs on the queue's thread, where `cpu()` would be refused while the worker captures its next batch."""
    whole = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
    with devices.device(storage.device), engines.current().on_current_stream():
        return torch.ops._ascendc.on_backing(whole, True).to("cpu", copy=True).untyped_storage()


def _copy_to_device(storage: torch.UntypedStorage, device: torch.device) -> torch.UntypedStorage:
    return torch.UntypedStorage(storage.nbytes(), device=device).copy_(storage)
