"""Times a fused RMSNorm against eager, and a Llama's first token, next token and memory. It needs transformers."""

import functools
import runpy
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from _common import in_new_process, keep_freed_memory
from rich.console import Console
from rich.table import Table

import ascendc
import ascendc.npu

ROUNDS, WARM_STARTS, TOKENS = 15, 3, 24
LLAMA = Path(__file__).parents[1] / "samples" / "llama.py"


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    torch.npu.synchronize()
    return time.perf_counter() - start


def interleaved_medians(*actions: Callable[[], object]) -> list[float]:
    """The median time of each, after two calls that compile and capture."""
    rounds = [[seconds_of(action) for action in actions] for _ in range(2 + ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds[2:], strict=True)]


def rms_norm_times() -> list[float]:
    ascendc.compat.enable()
    from mindiesd.compilation import MindieSDBackend

    def norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.rms_norm(x, (128,), weight, 1e-6)

    x, weight = (torch.randn(shape, device="npu").bfloat16() for shape in ((1, 4096, 24, 128), (128,)))
    backend = MindieSDBackend()
    fused = torch.compile(norm, backend=backend)
    times = interleaved_medians(lambda: norm(x, weight), lambda: fused(x, weight))
    assert backend.fused == {"rms_norm": 1}
    return times


def load_llama(device: str) -> tuple[Callable[[], Any], torch.Tensor]:
    """Gives a maker of decoders, and a prompt."""
    sample = runpy.run_path(str(LLAMA))
    model = sample["AutoModelForCausalLM"].from_pretrained(sample["MODEL"], dtype=torch.float32).to(device)
    return lambda: sample["Decoder"](model, 16 + TOKENS), torch.arange(100, 116, device=device)[None]


def first_token_time(cache_dir: str) -> float:
    make_decoder, prompt = load_llama("npu")
    decoder, cache_compile = make_decoder(), ascendc.cache_compile
    return seconds_of(lambda: cache_compile(decoder, dynamic=False, cache_dir=cache_dir)(prompt))


@torch.no_grad()
def next_token_times(cache_dir: str) -> list[float]:
    keep_freed_memory()
    (on_npu, prompt), (on_cpu, _) = load_llama("npu"), load_llama("cpu")
    token, cpu_token = prompt[:, :1].clone(), prompt[:, :1].cpu()
    return interleaved_medians(
        functools.partial(torch.compile(on_npu(), backend="npugraph_ex", dynamic=False), token),
        functools.partial(ascendc.cache_compile(on_npu(), dynamic=False, cache_dir=cache_dir), token),
        functools.partial(on_cpu(), cpu_token),
        functools.partial(torch.compile(on_cpu(), dynamic=False), cpu_token),
    )


@torch.no_grad()
def peak_megabytes(device: str) -> float:
    """The peak memory of the whole process, up to the last token. On the npu that includes compiling."""
    make_decoder, tokens = load_llama(device)
    step = make_decoder() if device == "cpu" else torch.compile(make_decoder(), backend="npugraph_ex", dynamic=False)
    for _ in range(TOKENS):
        tokens = step(tokens)
    # ru_maxrss would include the parent's.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def main() -> None:
    table = Table("Case", "Time", "Peer", "Time", "Speed-up")

    def add(name: str, own: float, peer: str, theirs: float) -> None:
        table.add_row(name, f"{own * 1e3:,.1f} ms", peer, f"{theirs * 1e3:,.1f} ms", f"{theirs / own:.2f}x")

    eager, fused = rms_norm_times()
    add("RMSNorm, MindieSDBackend", fused, "eager", eager)
    with tempfile.TemporaryDirectory() as cache_dir:
        cold, *warm = (in_new_process(first_token_time, cache_dir) for _ in range(1 + WARM_STARTS))
        add("first token, warm", statistics.median(warm), "cold", cold)
        graphed, cached, eager, compiled = in_new_process(next_token_times, cache_dir)
    add("next token, npugraph_ex", graphed, "eager, CPU", eager)
    add("next token, npugraph_ex", graphed, "torch.compile, CPU", compiled)
    add("next token, cache_compile", cached, "eager, CPU", eager)
    Console().print(table)
    own, theirs = (in_new_process(peak_megabytes, device) for device in ("npu", "cpu"))
    print(f"Decoding peaks at {own:,.0f} MiB through npugraph_ex: {own / theirs:.2f}x eager's {theirs:,.0f} MiB.")


if __name__ == "__main__":
    main()
