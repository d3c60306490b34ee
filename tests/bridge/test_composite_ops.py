"""ATen ops that the bridge writes in terms of other ops."""

import copy

import pytest
import torch
from torch import nn

from support import capture

pytestmark = pytest.mark.torch_internals


def test_dropout_draws_from_the_npu_generator_alone():
    x, cpu_state = torch.ones(10000, device="npu"), torch.get_rng_state()
    torch.npu.manual_seed(1)
    first = nn.functional.dropout(x, 0.25)
    torch.npu.manual_seed(1)
    assert torch.equal(nn.functional.dropout(x, 0.25), first)
    assert torch.equal(torch.get_rng_state(), cpu_state)
    assert first.unique().tolist() == pytest.approx([0, 4 / 3])
    assert (first == 0).float().mean().item() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU, nn.RNN, nn.LSTMCell, nn.GRUCell])
def test_recurrent_layers_match_the_cpu(layer, bias):
    on_cpu, x = layer(5, 7, bias=bias), torch.randn(3, 5)
    results = []
    for model, given in ((on_cpu, x), (copy.deepcopy(on_cpu).npu(), x.npu())):
        y = model(given)[0]
        results.append([y, *torch.autograd.grad(y.square().sum(), list(model.parameters()))])
    torch.testing.assert_close(*results, check_device=False)
    with torch.inference_mode():
        torch.testing.assert_close(model(given)[0], y)


def test_moving_a_module_keeps_its_parameters():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    model[1].weight = weight = model[0].weight
    model.npu()
    assert model[0].weight is model[1].weight is weight
    model(torch.ones(2, device="npu")).sum().backward()
    assert weight.is_npu
    assert weight.grad.is_npu
    assert model.cpu()[0].weight is weight


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_a_transformer_encoder_with_padding_needs_no_nested_tensors():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2).eval()
    x, padding = torch.randn(2, 4, 8), torch.tensor([[False] * 4, [False, False, True, True]])
    with torch.no_grad():
        expected = model(x, src_key_padding_mask=padding)
        found = model.npu()(x.npu(), src_key_padding_mask=padding.npu())
    torch.testing.assert_close(found.cpu()[~padding], expected[~padding])


@pytest.mark.parametrize("kind", ["bartlett", "blackman", "hamming", "hann", "kaiser"])
def test_windows_match_the_cpu(kind):
    window = getattr(torch, f"{kind}_window")
    torch.testing.assert_close(window(7, device="npu"), window(7).npu())
    graph, result = capture(lambda: window(7, periodic=False, device="npu"))
    graph.replay()
    torch.testing.assert_close(result, window(7, periodic=False).npu())
