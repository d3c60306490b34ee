"""How to cut a launch up."""

import torch

import ascendc


def blocks_and_tile_bytes(tensor: torch.Tensor) -> tuple[int, int]:
    """As the platform advises, but no more blocks than the tensor has tiles of floats: even an idle one takes time."""
    platform = ascendc.platform()
    return max(1, min(platform.blocks, -(-4 * tensor.numel() // platform.tile_bytes))), platform.tile_bytes
