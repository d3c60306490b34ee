"""Chooses the number of blocks and the tile size for a launch."""

import torch

import ascendc


def blocks_and_tile_bytes(tensor: torch.Tensor) -> tuple[int, int]:
    """Follows the platform's advice, but uses no more blocks than there are tiles, because an idle block costs time."""
    platform = ascendc.platform()
    tiles = -(-4 * tensor.numel() // platform.tile_bytes)  # Rounded up. The kernels compute in 4-byte floats.
    return max(1, min(platform.blocks, tiles)), platform.tile_bytes
