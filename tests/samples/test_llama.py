"""The Llama sample's decoder, on a tiny random model."""

import importlib

import pytest
import torch

import ascendc
from support import ASCENDC, REPOSITORY, run_python

transformers = pytest.importorskip("transformers", "5.27")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.torch_internals,
    pytest.mark.filterwarnings("error:npugraph_ex", "error:cache_compile"),
]

LAYERS, TOKENS = 2, 12


@pytest.fixture
def decode(monkeypatch):
    """Gives the tokens, and the counts that went up meanwhile."""
    monkeypatch.syspath_prepend(REPOSITORY / "samples")
    sample = importlib.import_module("llama")
    sizes = {"vocab_size": 99, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": LAYERS}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2, initializer_range=0.3)
    model, prompt = transformers.LlamaForCausalLM(config), torch.randint(99, (1, 5))

    def run(device, wrap=lambda decoder: decoder):
        before, decoder = ascendc.backends.counters(), sample.Decoder(model.to(device), 5 + TOKENS)
        return list(sample.generate(wrap(decoder), prompt.to(device), TOKENS)), ascendc.backends.counters() - before

    return run


@pytest.mark.parametrize("dynamic", [False, True])
def test_it_is_fused_and_captured_and_gives_the_eager_tokens(decode, dynamic):
    torch.compiler.reset()
    expected, _ = decode("cpu")
    found, counts = decode(
        "npu", lambda decoder: torch.compile(decoder, backend="npugraph_ex", fullgraph=True, dynamic=dynamic)
    )
    assert found == expected
    assert len(set(found)) > TOKENS // 2
    per_graph = {"rms_norm": 1, "add_rms_norm": 2 * LAYERS, "rotary_mul": 2 * LAYERS, "swiglu": LAYERS}
    assert counts == {"captured_graphs": 2, **{f"fused_{name}": 2 * times for name, times in per_graph.items()}}


def test_a_warm_start_only_captures(decode, tmp_path):
    expected, _ = decode("cpu")
    for _ in range(2):
        found, counts = decode("npu", lambda decoder: ascendc.cache_compile(decoder, cache_dir=tmp_path))
        assert found == expected
    assert counts == {"cache_hits": 2, "captured_graphs": 2}


def test_transformers_imports_beside_our_torch_npu():
    run_python("import torch_npu; from transformers import LlamaForCausalLM", launcher=[*ASCENDC, "run"])
