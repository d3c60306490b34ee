import pytest
import torch

from support import run_python


@pytest.mark.parametrize("device", [0, "npu", "npu:0", torch.device("npu", 0)])
def test_a_device_is_an_index_a_string_or_a_device(device):
    torch.npu.set_device(device)
    with torch.npu.device(device):
        torch.npu.synchronize(device)
        assert torch.npu.current_device() == 0


def test_a_device_that_does_not_exist():
    for use in (lambda: torch.npu.set_device(5), lambda: torch.ones(1, device="npu:5")):
        with pytest.raises(RuntimeError, match=r"npu:5.*ASCENDC_DEVICE_COUNT"):
            use()
    with pytest.raises(ValueError, match="cpu"):
        torch.npu.set_device("cpu")


def test_the_default_chip():
    chip = torch.npu.get_device_properties(0)
    assert (chip.name, chip.cube_core_num, chip.vector_core_num) == ("Ascend910B1", 24, 48)
    assert (torch.npu.get_device_name(), torch.npu.get_soc_version()) == ("Ascend910B1", 220)


@pytest.mark.only_on("host")
def test_two_devices_of_another_chip():
    run_python(
        """
        import pytest, torch, ascendc, ascendc_ops
        assert (torch.npu.get_device_name(1), ascendc.platform().vector_cores) == ("Ascend910B4", 40)
        x = torch.ones(4, device="npu:1", requires_grad=True)
        assert (torch.npu.memory_allocated(0), torch.npu.memory_allocated(1)) == (0, 512)
        y = torch.ops.ascendc_ops.ascendc_add(x, x * torch.rand_like(x))
        y.sum().backward()
        assert x.grad.device == y.device == torch.device("npu:1")
        assert torch.equal(x.grad, y)
        with pytest.raises(RuntimeError, match="same device"):
            x + x.to("npu:0")
        with pytest.raises(RuntimeError, match="'b' must be on npu:1"):
            torch.ops.ascendc_ops.ascendc_add(x, x.to("npu:0"))

        graph = torch.npu.NPUGraph()
        with torch.npu.device(1), torch.npu.graph(graph):
            z = x.detach() + 1
        graph.replay()
        assert (z.tolist(), torch.npu.current_device()) == ([2] * 4, 0)
        """,
        ASCENDC_DEVICE_COUNT="2",
        ASCENDC_SOC="Ascend910B4",
    )
