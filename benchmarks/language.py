"""SmolLM2-135M in each format: its perplexity, and the speed at which it reads and writes.

The text is the start of the language reference that Python carries for `help`. Writing streams
every weight for each token, so it is also given as a share of the speed of summing a large array.
"""

import argparse
import json
import math
import time
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

from engines import best_time
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.incubate.nn.functional import fused_rotary_position_embedding

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "".join(topics[name] for name in ("objects", "execmodel", "types"))
FORMATS = {"float32": None, "bfloat16": None, "int8": 8, "int4": 4}
WINDOW, WINDOWS, PROMPT, NEW = 512, 4, 256, 32


class Block(nn.Layer):
    def __init__(self, config: Any, weights: dict[str, Any]) -> None:
        super().__init__()
        self.size = config["hidden_size"] // config["num_attention_heads"]
        self.epsilon, self.weights = config["rms_norm_eps"], weights
        for name in [name for name in weights if name.endswith("_proj.weight")]:
            setattr(self, name.split(".")[1], linear(weights.pop(name)))

    def norm(self, x: Any, name: str) -> Any:
        weight = self.weights[f"{name}_layernorm.weight"]
        return F.rms_norm(x, weight.shape, weight, self.epsilon)[0]

    def forward(self, x: Any, angles: Any, cache: list[Any]) -> Any:
        y, parts = self.norm(x, "input"), (self.q_proj, self.k_proj, self.v_proj)
        q, k, v = (part(y).reshape([0, 0, -1, self.size]) for part in parts)
        q, k, _ = fused_rotary_position_embedding(q, k, None, *angles, None, False)
        is_prompt = not cache
        cache[:] = [paddle.concat(pair, 1) for pair in zip(cache, (k, v))] or [k, v]
        mixed = F.scaled_dot_product_attention(q, *cache, is_causal=is_prompt)
        y = self.norm(x := x + self.o_proj(mixed.flatten(2)), "post_attention")
        return x + self.down_proj(F.swiglu(self.gate_proj(y), self.up_proj(y)))


def linear(weight: Any) -> nn.Linear:
    with paddle.LazyGuard():
        layer = nn.Linear(*weight.shape[::-1], bias_attr=False)
    layer.weight = nn.Parameter(weight.T.contiguous())
    return layer


class Llama(nn.Layer):
    def __init__(self, config: Any, weights: dict[str, Any]) -> None:
        super().__init__()
        self.config, self.gains = config, weights["model.norm.weight"]
        self.words = weights["model.embed_tokens.weight"]
        self.head, self.blocks = linear(self.words), nn.LayerList()
        for start in (f"model.layers.{n}." for n in range(config["num_hidden_layers"])):
            own = {k.removeprefix(start): x for k, x in weights.items() if k.startswith(start)}
            self.blocks.append(Block(config, own))

    def forward(self, tokens: Any, start: int, caches: list[list[Any]]) -> Any:
        size = self.blocks[0].size
        rates = self.config["rope_theta"] ** (paddle.arange(0, size, 2, "float32") / -size)
        places = paddle.arange(start, start + len(tokens), dtype="float32")
        turns = paddle.outer(places, rates.tile([2])).reshape([1, -1, 1, size])
        x, angles = F.embedding(tokens[None], self.words), (turns.sin(), turns.cos())
        for block, cache in zip(self.blocks, caches):
            x = block(x, angles, cache)
        return F.rms_norm(x[0], self.gains.shape, self.gains, self.config["rms_norm_eps"])[0]


def perplexity(model: Llama, tokens: Any) -> float:
    losses = []
    for window in tokens.reshape([WINDOWS, WINDOW]):
        logits = model.head(model(window, 0, [[] for _ in model.blocks]))
        losses.append(float(F.cross_entropy(logits[:-1].float(), window[1:])))
    return math.exp(sum(losses) / WINDOWS)


def speeds(model: Llama, prompt: Any) -> tuple[float, float]:
    """Tokens a second."""
    caches: list[list[Any]] = [[] for _ in model.blocks]
    times, tokens, start = [time.perf_counter()], prompt, 0
    for _ in range(NEW + 1):
        last = model(tokens, start, caches)[-1:]
        tokens, start = model.head(last).argmax(-1), start + len(tokens)
        times.append(time.perf_counter())
    return len(prompt) / (times[1] - times[0]), NEW / (times[-1] - times[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="a Llama on Hugging Face, or its folder")
    source = parser.parse_args().model

    def fetch(name: str) -> str:
        return f"{source}/{name}" if Path(source).is_dir() else hf_hub_download(source, name)

    paddle.set_grad_enabled(False)
    config = json.loads(Path(fetch("config.json")).read_text("utf-8"))
    ids = Tokenizer.from_file(fetch("tokenizer.json")).compile().encode(TEXT).ids
    tokens, large = paddle.to_tensor(ids[: WINDOWS * WINDOW]), paddle.ones([100_000_000])
    print("| | Perplexity | Reading | Writing | MB a token | Share of the memory's speed |")
    print("|---" + "|--:" * 5 + "|")
    for name, bits in FORMATS.items():
        weights = paddle.load(fetch("model.safetensors"), safetensors=True)
        dtype = "bfloat16" if bits else name
        model = Llama(config, {key: x.astype(dtype) for key, x in weights.items()})
        if bits:
            paddle.nn.quant.quantize_weights(model, bits, skip="head" if bits == 4 else ())
        if bits == 4:  # the logits suffer the most from 4 bits
            paddle.nn.quant.quantize_weights(model, 8)
        size = sum(x.size * x.element_size() for x in model.state_dict().values())
        reading, writing = map(max, zip(*[speeds(model, tokens[:PROMPT]) for _ in range(3)]))
        share = size * writing / (4 * large.size / best_time(large.sum))
        cells = f"{reading:.0f} | {writing:.1f} | {size / 1e6:.0f} | {share:.0%}"
        print(f"| {name} | {perplexity(model, tokens):.2f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
