"""The aclnn functions of a custom op, called as a binding calls them."""

import threading
from ctypes import c_double, c_void_p

import pytest
import torch

import ascendc
from aclnn.c_api import Api
from support import capture

X = torch.arange(600.0).view(20, 30)
TRIPLE = c_double(3)


@pytest.fixture(scope="module")
def api(project):
    return Api(project.vendor_folder)


def test_the_first_step_launches_nothing(api):
    x, y = X.npu(), torch.zeros_like(X).npu()
    status, size, executor = api.prepare("Affine", x, None, TRIPLE, y)
    assert (status, size) == (0, 0)
    assert not y.any()
    assert api.launch("Affine", size, executor) == 0
    assert torch.equal(y.cpu(), 3 * X)


def test_a_view_starts_at_its_offset(api):
    y = torch.zeros_like(X).npu()
    api.call("Affine", X.npu()[5:], None, TRIPLE, y[:15])
    assert torch.equal(y.cpu(), torch.cat([3 * X[5:], torch.zeros(5, 30)]))


def test_auto_contiguous_copies_are_replayed(api):
    x, bias, y = X.npu(), X.npu(), torch.zeros(30, 40).npu()
    graph, _ = capture(lambda: api.call("Affine", x.t(), bias[0, :20].expand(30, 20), TRIPLE, y[:, ::2]))
    for step in (1, 2):
        x += 1
        graph.replay()
        assert torch.equal(y[:, ::2].cpu(), 3 * (X + step).t() + X[0, :20])
    assert not y[:, 1::2].any()


def test_a_graph_keeps_each_calls_own_tiling(api):
    x, y, z = X.npu(), torch.zeros_like(X).npu(), torch.zeros(7).npu()
    graph, _ = capture(
        lambda: (api.call("Affine", x, None, TRIPLE, y), api.call("Affine", y[1, :7], None, c_double(-1), z))
    )
    api.call("Affine", x, None, c_double(0), torch.empty_like(x))
    graph.replay()
    assert torch.equal(z.cpu(), -3 * X[1, :7])


def test_a_strided_tensor_is_refused_unless_its_op_says_what_to_do(api):
    with pytest.raises(RuntimeError, match=r"'y' of AddInto is not contiguous.*AutoContiguous"):
        api.call("AddInto", X.t().contiguous().npu(), X.npu().t())
    with pytest.raises(RuntimeError, match="'x' of AddInto is not contiguous"):
        api.call("AddInto", X.npu()[:, ::2], X.npu()[:, ::2])


def test_tensors_that_are_permuted_alike_need_no_copy(api):
    x = X.npu()
    api.call("AddInto", x.t(), (2 * X).npu().t())
    assert torch.equal(x.cpu(), 3 * X)


def test_the_workspace_must_be_as_large_as_the_tiling_asked(api):
    x, y = torch.ones(4).npu(), torch.ones(4).npu()
    _, size, executor = api.prepare("Faulty", x, None, y)
    assert size == ascendc.workspace(64).numel()
    assert api.launch("Faulty", size - 1, executor) == 161002
    assert f"Faulty needs a workspace of {size} bytes" in api.message()


def test_an_executor_serves_one_launch(api):
    x = X.npu()
    _, size, executor = api.prepare("AddInto", x, x.clone())
    assert [api.launch("AddInto", size, executor) for _ in range(2)] == [0, 161001]
    assert "has been used" in api.message()
    assert torch.equal(x.cpu(), 2 * X)


def test_a_binding_that_ignores_the_first_status_still_gets_its_message(api):
    status, size, executor = api.prepare("Faulty", torch.ones(4).npu(), b"status", torch.ones(4).npu())
    assert status == 561002
    assert api.launch("Faulty", size, executor) != 0
    assert "Faulty's tiling failed" in api.message()


def test_bad_arguments_are_named(api):
    x, destroyed = X.npu(), api.tensor(X.npu())
    assert [api.library.aclDestroyTensor(tensor) for tensor in (None, destroyed, destroyed)] == [0, 0, 161002]
    for arguments, code, words in [
        ((None, x), 161001, "'x' of AddInto is required"),
        ((x, c_void_p(12)), 161002, "'y' of AddInto takes a tensor, but got a value of another type"),
        ((x, X), 161002, "'y' of AddInto does not lie in device memory"),
        ((x, x.half()), 161002, "AddInto does not declare these dtypes (x: float32, y: float16"),
    ]:
        assert api.prepare("AddInto", *arguments)[0] == code
        assert words in api.message()


def test_threads_call_at_once(api):
    results = {}

    def work(scale):
        x, y = X.npu(), torch.empty_like(X).npu()
        for _ in range(30):
            api.call("Affine", x.t(), None, c_double(scale), y.t())
        results[scale] = y.cpu()

    threads = [threading.Thread(target=work, args=(scale,)) for scale in range(4)]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    assert all(torch.equal(results[scale], scale * X) for scale in range(4))


def test_calls_leave_no_memory_behind(api):
    x, y = torch.ones(2, 2).npu(), torch.ones(2, 2).npu()
    before = torch.npu.memory_allocated()
    api.call("Faulty", x, None, y)
    api.call("Affine", x.t(), None, TRIPLE, y.t())
    assert torch.npu.memory_allocated() == before


@pytest.mark.only_on("host")
@pytest.mark.parametrize("is_replayed", [False, True])
@pytest.mark.parametrize(
    ("fault", "report"),
    [
        (b"input", "writes to argument 'x' of Faulty.*an output of the same name in the OpDef"),
        (b"workspace", "an overrun of 4 bytes.*larger workspace"),
    ],
)
def test_the_checker_holds_a_kernel_to_its_definition(api, fault, report, is_replayed):
    x, y = torch.ones(4).npu(), torch.ones(4).npu()

    def run(fault):
        if not is_replayed:
            with ascendc.check():
                return api.call("Faulty", x, fault, y)
        graph, _ = capture(lambda: api.call("Faulty", x, fault, y))
        with ascendc.check():
            return graph.replay()

    run(None)
    with pytest.raises(RuntimeError, match=report):
        run(fault)


@pytest.mark.only_on("host")
def test_the_checker_sees_what_an_auto_contiguous_copy_reads(api, project):
    with ascendc.check():
        lacks_its_last = project.Faulty(torch.ones(4).npu(), "tail")
        with pytest.raises(RuntimeError, match="unwritten-output"):
            api.call("Affine", lacks_its_last[1::2], None, TRIPLE, torch.ones(2).npu())
        api.call("Affine", torch.ones(2).npu(), None, TRIPLE, lacks_its_last[1::2])
        assert lacks_its_last.tolist() == [2, 3, 2, 3]
