"""Choosing and describing devices, and working with two of them."""

import pytest
import torch

import ascendc
import ascendc_ops  # noqa: F401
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
@pytest.mark.slow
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


needs_two_devices = pytest.mark.skipif(torch.npu.device_count() < 2, reason="needs two devices")


@needs_two_devices
@pytest.mark.parametrize(("source", "target"), [(0, 1), (1, 0)])
def test_a_capture_refuses_a_copy_between_devices(source, target):
    x = torch.ones(2, device=source)
    with pytest.raises(RuntimeError, match="A graph covers one device"), torch.npu.graph(torch.npu.NPUGraph()):
        x.to(target)


@needs_two_devices
@pytest.mark.parametrize("work", [torch.add, torch.Tensor.copy_, torch.ops.ascendc_ops.ascendc_add])
def test_a_capture_refuses_work_on_another_device(work):
    x, y, graph = torch.ones(2, device=1), torch.ones(2, device=1), torch.npu.NPUGraph()
    with pytest.raises(ascendc.GraphError, match=r"with torch\.npu\.device\(1\)"), torch.npu.graph(graph):
        work(x, y)
    with torch.npu.device(1), torch.npu.graph(graph):
        result = work(x, y)
    y.fill_(5)
    graph.replay()
    assert result.tolist() == work(x.clone(), y).tolist()


def test_the_size_of_l2_is_the_chips():
    assert torch.npu.get_device_properties().L2_cache_size == 192 << 20


@needs_two_devices
def test_a_callable_is_graphed_on_the_device_of_its_samples():
    model, (sample, x) = torch.nn.Linear(4, 1, device="npu:1"), torch.randn(2, 4, device="npu:1")
    expected = model(x).detach()
    result = torch.npu.make_graphed_callables(model, (sample,))(x)
    result.backward(torch.ones_like(result))
    torch.testing.assert_close((result, model.weight.grad[0]), (expected, x))
    assert torch.npu.current_device() == 0
    with pytest.raises(ascendc.GraphError, match=r"npu:0.*npu:1"):
        torch.npu.make_graphed_callables(torch.mul, (x, x.to(0)))


@needs_two_devices
@pytest.mark.parametrize("options", [{"backend": "npugraph_ex"}, {"mode": "reduce-overhead"}], ids=str)
@pytest.mark.slow
def test_a_compiled_function_of_two_devices_runs_uncaptured(options):
    torch.compiler.reset()
    fast, x = torch.compile(lambda x: (x * 2).to("npu:1") + 1, **options), torch.ones(2, device="npu")
    with pytest.warns(UserWarning, match="npu:0 and npu:1"):
        assert [fast(x + step).tolist() for step in range(3)] == [[3, 3], [5, 5], [7, 7]]


@needs_two_devices
def test_a_compiled_function_of_no_tensors_is_captured_on_the_device_that_it_fills():
    torch.compiler.reset()
    fast = torch.compile(lambda: torch.rand(2, device="npu:1") + 1, backend="npugraph_ex")
    assert len({value for _ in range(3) for value in fast().tolist()}) == 6


@needs_two_devices
def test_an_op_runs_with_the_device_of_its_tensors_as_the_current_one():
    @ascendc.op("device_tests::index_of_workspace", dtypes=torch.float32)
    def index_of_workspace(x: torch.Tensor) -> torch.Tensor:
        return torch.empty(1, device="npu")

    index_of_workspace.launch(lambda y, x: y.fill_(ascendc.workspace(8).get_device()))
    for index in (0, 1):
        result = index_of_workspace(torch.ones(1, device=index))
        assert (result.item(), result.get_device(), torch.npu.current_device()) == (index, index, 0)


@needs_two_devices
def test_one_device_context_can_be_nested_in_itself():
    second = torch.npu.device(1)
    with second:
        with second:
            assert torch.npu.current_device() == 1
        assert torch.npu.current_device() == 1
    assert torch.npu.current_device() == 0
