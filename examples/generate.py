"""Continue a text with DistilGPT-2, one token at a time."""

import argparse
import json
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import paddle
import paddle.nn.functional as F
from paddle import nn

WEIGHTS = "distilbert/distilgpt2"


class Block(nn.Layer):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = nn.LayerDict(
            {"c_attn": nn.Linear(width, 3 * width), "c_proj": nn.Linear(width, width)}
        )
        self.mlp = nn.LayerDict(
            {"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)}
        )

    def forward(self, x, cache):
        """`cache` holds the keys and values so far. After the prompt, tokens come singly."""
        q, *new = self.attn["c_attn"](self.ln_1(x)).reshape([0, 0, 3, self.heads, -1]).unbind(2)
        is_prompt = not cache
        cache[:] = new if is_prompt else [paddle.concat(pair, 1) for pair in zip(cache, new)]
        mixed = F.scaled_dot_product_attention(q, *cache, is_causal=is_prompt)
        x = x + self.attn["c_proj"](mixed.flatten(2))
        return x + self.mlp["c_proj"](F.gelu(self.mlp["c_fc"](self.ln_2(x)), approximate=True))


class GPT2(nn.Layer):
    def __init__(self, config):
        super().__init__()
        width = config["n_embd"]
        self.wte = nn.Embedding(config["vocab_size"], width)
        self.wpe = nn.Embedding(config["n_positions"], width)
        self.h = nn.LayerList(Block(width, config["n_head"]) for _ in range(config["n_layer"]))
        self.ln_f = nn.LayerNorm(width)

    def forward(self, tokens, start, caches):
        """The logits of the token after these, which begin at position `start`."""
        x = self.wte(tokens) + self.wpe(paddle.arange(start, start + tokens.shape[1]))
        for block, cache in zip(self.h, caches):
            x = block(x, cache)
        return paddle.matmul(self.ln_f(x[:, -1]), self.wte.weight, transpose_y=True)


def fetch(source, name):
    """A file of a folder, or of a model on Hugging Face."""
    return Path(source, name) if Path(source).is_dir() else Path(hf_hub_download(source, name))


def load_model(source=WEIGHTS):
    model = GPT2(json.loads(fetch(source, "config.json").read_bytes()))
    stored = load_file(fetch(source, "model.safetensors"))
    model.set_state_dict({name: stored[f"transformer.{name}"] for name in model.state_dict()})
    model.eval()
    return model


@paddle.no_grad()
def generate(model, prompt, count):
    """Yield tokens, each drawn from the 40 likeliest."""
    caches, start, tokens = [[] for _ in model.h], 0, prompt
    for _ in range(count):
        logits, candidates = model(paddle.to_tensor([tokens]), start, caches)[0].topk(40)
        start, tokens = (
            start + len(tokens),
            candidates[paddle.multinomial(logits.softmax())].tolist(),
        )
        yield tokens[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=40)
    parser.add_argument("--weights", default=WEIGHTS, help="a name or a folder")
    parser.add_argument("--dtype", default="float32", choices=["float32", "bfloat16", "float16"])
    args = parser.parse_args()

    tokenizer = Tokenizer.from_file(str(fetch(args.weights, "tokenizer.json"))).compile()
    model, prompt = load_model(args.weights), tokenizer.encode(args.prompt).ids
    model.to(dtype=args.dtype)
    if not 0 < len(prompt) <= (limit := model.wpe.weight.shape[0] - args.tokens):
        parser.error(f"the prompt must have 1 to {limit} tokens, and has {len(prompt)}")
    sys.stdout.reconfigure(encoding="utf-8")  # a file or a pipe on Windows has a small code page
    print(tokenizer.decode([*prompt, *generate(model, prompt, args.tokens)]))


if __name__ == "__main__":
    main()
