"""Chooses the number of blocks and the tile size for a launch."""

import torch

import ascendc

# Bounds the workspace of a mixed kernel.
MOST_MIXED_BLOCKS = 256


def blocks_and_tile_bytes(tensor: torch.Tensor) -> tuple[int, int]:
    """Follows the platform's advice, but uses no more blocks than there are tiles, because an idle block costs time."""
    platform = ascendc.platform()
    tiles = -(-4 * tensor.numel() // platform.tile_bytes)  # Rounded up. The kernels compute in 4-byte floats.
    return max(1, min(platform.blocks, tiles)), platform.tile_bytes


def mixed_blocks_and_workspace(tasks: int, bytes_per_core: int) -> tuple[int, torch.Tensor]:
    """For a kernel whose vector cores take tasks in turn, each with its own part of the workspace.

    A block has two vector cores, but only one cube core. So tasks share a block only once every cube core has one.
    """
    platform = ascendc.platform()
    cores = min(platform.blocks, tasks)
    blocks = min(cores, max(platform.cube_cores, (cores + 1) // 2), MOST_MIXED_BLOCKS)
    return blocks, ascendc.workspace(2 * blocks * bytes_per_core)
