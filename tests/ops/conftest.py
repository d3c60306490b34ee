import pytest

import ascendc
import ascendc_ops  # noqa: F401


@pytest.fixture(
    params=[{}, {"blocks": 1, "tile_bytes": 32}, {"blocks": 48, "tile_bytes": 1 << 20}],
    ids=["advised", "one_block_tiny_tiles", "chip_blocks_full_ub"],
)
def _every_tiling(request):
    with ascendc.testing.override_platform(**request.param):
        yield
