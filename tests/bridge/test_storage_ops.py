"""Views, resizing, copies, serialisation and pinning of npu memory."""

import copy
import io
import pickle

import pytest
import torch

from support import capture

pytestmark = pytest.mark.torch_internals


def test_views_share_memory():
    x = torch.zeros(4, 4, device="npu")
    x.t()[1].unfold(0, 2, 2)[1].fill_(3)
    torch.view_as_complex(x.view(4, 2, 2))[0, 0] = 1 + 2j
    assert x.tolist() == [[1, 2, 0, 0], [0, 0, 0, 0], [0, 3, 0, 0], [0, 3, 0, 0]]


GROWTH = {
    "resize_": lambda x: x.resize_(5000),
    "set_": lambda x: x.set_(x.untyped_storage(), 0, (5000,)),
    "storage": lambda x: x.untyped_storage().resize_(20000),
}


@pytest.mark.parametrize("grow", GROWTH.values(), ids=GROWTH)
def test_growing_keeps_the_values(grow):
    x = torch.arange(3.0, device="npu")
    grow(x)
    assert (x.untyped_storage().nbytes(), x[:3].tolist()) == (20000, [0, 1, 2])


@pytest.mark.parametrize("grow", GROWTH.values(), ids=GROWTH)
def test_growing_inside_a_capture_is_replayed(grow):
    x = torch.zeros(3, device="npu")

    def work():
        y = x + 1
        grow(y)
        return y

    graph, y = capture(work)
    x.fill_(4)
    graph.replay()
    assert y[:3].tolist() == [5, 5, 5]


def test_set_without_arguments_stays_on_the_device():
    x = torch.ones(3, device="npu").set_()
    assert (x.shape, x.untyped_storage().device.type) == ((0,), "npu")


def test_a_freed_storage_is_an_error_and_not_a_crash():
    x = torch.ones(1000, device="npu")
    x.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="resized to zero"):
        x + 1


def test_the_backward_of_sgn_gets_real_zeros():
    x = torch.randn(5, device="npu", requires_grad=True)
    (x.sgn() * x).sum().backward()
    assert torch.equal(x.grad, x.detach().sgn())


def _save_and_load(value, **options):
    buffer = io.BytesIO()
    torch.save(value, buffer)
    return torch.load(io.BytesIO(buffer.getvalue()), **options)


@pytest.mark.parametrize("duplicate", [_save_and_load, copy.deepcopy])
def test_saving_and_copying_keep_device_and_sharing(duplicate):
    x = torch.arange(6.0, device="npu")
    whole, part = duplicate([x, x[2::2]])
    whole += 1
    assert (part.device, part.tolist(), x[2].item()) == (x.device, [3, 5], 2)


def test_loading_moves_between_devices():
    assert _save_and_load(torch.ones(2, device="npu"), map_location="cpu").device.type == "cpu"
    assert _save_and_load(torch.ones(2), map_location="npu").device.type == "npu"
    assert pickle.loads(pickle.dumps(torch.ones(2, device="npu"))).tolist() == [1, 1]


def test_printing():
    assert repr(torch.arange(3, device="npu")) == "tensor([0, 1, 2], device='npu:0')"


def test_pinned_memory():
    x = torch.arange(4.0)
    assert not x.is_pinned()
    assert x.pin_memory().is_pinned()
    assert x.npu().to("cpu", non_blocking=True).tolist() == x.tolist()
    (batch,) = torch.utils.data.DataLoader(x, batch_size=4, pin_memory=True)
    assert batch.is_pinned()
    assert batch.tolist() == x.tolist()
