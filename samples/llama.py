"""Decodes with a Hugging Face Llama through npugraph_ex, and checks the tokens against eager PyTorch on the CPU.

It needs `pip install "transformers>=5.27"`, and downloads the model on its first run.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, StaticCache

import ascendc
import ascendc.npu

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Decoder(torch.nn.Module):
    """One greedy step. The cache has a fixed size and is written in place, so every token replays one graph."""

    def __init__(self, model: Any, length: int) -> None:
        super().__init__()
        self.model, config = model.eval(), model.config
        self.cache = StaticCache(config=config, max_cache_len=length)
        self.cache.early_initialization(1, config.num_key_value_heads, config.head_dim, model.dtype, model.device)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.model(tokens, cache=self.cache, logits_to_keep=1).logits.argmax(-1)


@torch.no_grad()
def generate(step: Callable[[torch.Tensor], torch.Tensor], tokens: torch.Tensor, count: int) -> Iterator[int]:
    for _ in range(count):
        tokens = step(tokens)
        yield int(tokens)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="What is the capital of France, and what is it known for?")
    parser.add_argument("--model", default=MODEL, help="a name on the hub, or a folder")
    parser.add_argument("--tokens", type=int, default=32, help="how many to generate")
    parser.add_argument("--cached", action="store_true", help="use ascendc.cache_compile, so a second run starts fast")
    arguments = parser.parse_args()

    tokenizer: Any = AutoTokenizer.from_pretrained(arguments.model)
    model: Any = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    chat = [{"role": "user", "content": arguments.prompt}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")["input_ids"]
    length = prompt.shape[1] + arguments.tokens
    expected = list(generate(Decoder(model, length), prompt, arguments.tokens))

    decoder = Decoder(model.to("npu"), length)
    if arguments.cached:
        step: Any = ascendc.cache_compile(decoder, dynamic=False)
    else:
        print("Compiling one graph for the prompt and one for the tokens that follow.")
        step = torch.compile(decoder, backend="npugraph_ex", fullgraph=True, dynamic=False)
    found, times = [], [time.perf_counter()]
    for token in generate(step, prompt.to("npu"), arguments.tokens):
        found.append(token)
        times.append(time.perf_counter())
        print(tokenizer.decode(token), end="", flush=True)

    print(f"\n\nFirst token after {times[1] - times[0]:.2f} s; the last took {1e3 * (times[-1] - times[-2]):.0f} ms.")
    print(", ".join(f"{name}: {count}" for name, count in sorted(ascendc.backends.counters().items())))
    if found != expected:
        raise SystemExit(f"Eager PyTorch on the CPU says instead: {tokenizer.decode(expected)}")
    print(f"All {len(found)} tokens match eager PyTorch on the CPU.")


if __name__ == "__main__":
    main()
