import pytest
import torch

import ascendc


@pytest.mark.only_on("host")
def test_properties_and_advice():
    platform = ascendc.platform()
    assert (platform.name, platform.vector_cores, platform.ub_bytes) == ("Ascend910B1", 48, 196608)
    assert (platform.cube_cores, platform.l1_bytes, platform.l0c_bytes) == (24, 512 << 10, 128 << 10)
    assert platform.l0a_bytes == platform.l0b_bytes == 64 << 10
    assert (platform.blocks, platform.tile_bytes % 32) == (torch.get_num_threads(), 0)


def test_overrides_nest_and_end():
    before = ascendc.platform()
    with ascendc.testing.override_platform(blocks=7), ascendc.testing.override_platform(tile_bytes=64):
        assert (ascendc.platform().blocks, ascendc.platform().tile_bytes) == (7, 64)
    assert ascendc.platform() == before
    with pytest.raises(ValueError, match="multiple of 32"), ascendc.testing.override_platform(tile_bytes=48):
        pass


def test_a_workspace_includes_the_system_area():
    workspace = ascendc.workspace(100)
    assert (workspace.device.type, workspace.nbytes) == ("npu", (16 << 20) + 100)
    with pytest.raises(ValueError, match="-1"):
        ascendc.workspace(-1)
