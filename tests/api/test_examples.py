"""The examples. The slow tests download real weights, and compare logits with PyTorch's."""

import os
import runpy
import subprocess
import textwrap
from pathlib import Path

import numpy as np
import pytest

import paddle


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))


def in_torch(code, folder, weights, **arrays):
    """The `result` of code that sees the weights as `w`, and the arrays, as PyTorch's tensors."""
    from safetensors.numpy import load_file

    np.savez(folder / "given.npz", **load_file(weights), **arrays)
    start = "import numpy, torch, torch.nn.functional as F\n"
    start += "w = {name: torch.tensor(a) for name, a in numpy.load('given.npz').items()}\n"
    source = f"{start}{textwrap.dedent(code)}\nnumpy.save('result.npy', result.numpy())"
    python = os.path.abspath(os.environ["TORCH_PYTHON"])
    subprocess.run([python, "-c", source], cwd=folder, check=True)
    return np.load(folder / "result.npy")


def test_the_demo_learns_the_digits():
    assert example("digits")["main"]() >= 0.96


@pytest.mark.slow
def test_resnet_gives_pytorchs_logits(tmp_path):
    from PIL import Image
    from sklearn.datasets import load_sample_image

    module = example("classify")
    photos = [Image.fromarray(load_sample_image(name)) for name in ("china.jpg", "flower.jpg")]
    images = paddle.stack([module["prepare"](photo) for photo in photos])
    reference = """
        def unit(x, conv, norm, stride=1):
            weight = w[f"{conv}.weight"]
            rest = [w[f"{norm}.{p}"] for p in ("running_mean", "running_var", "weight", "bias")]
            return F.batch_norm(F.conv2d(x, weight, None, stride, weight.shape[2] // 2), *rest)

        x = F.max_pool2d(unit(w["images"], "conv1", "bn1", 2).relu(), 3, 2, 1)
        for b in [f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)]:
            down = f"{b}.downsample.0.weight" in w
            y = unit(x, f"{b}.conv1", f"{b}.bn1", 1 + down).relu()
            x = unit(x, f"{b}.downsample.0", f"{b}.downsample.1", 2) if down else x
            x = (x + unit(y, f"{b}.conv2", f"{b}.bn2")).relu()
        result = F.linear(x.mean([2, 3]), w["fc.weight"], w["fc.bias"])
    """
    weights = module["fetch"](module["WEIGHTS"], "model.safetensors")
    want = in_torch(reference, tmp_path, weights, images=images.numpy())
    np.testing.assert_allclose(module["load_model"]()(images).numpy(), want, atol=1e-3)


@pytest.mark.slow
def test_gpt2_gives_pytorchs_logits_through_its_cache(tmp_path):
    module, tokens = example("generate"), np.array([[464, 3139, 286, 4881, 318, 6342, 13]])
    reference = """
        p = lambda name: (w[f"transformer.{name}.weight"], w.get(f"transformer.{name}.bias"))
        linear = lambda x, name: x @ p(name)[0] + p(name)[1]
        norm = lambda x, name: F.layer_norm(x, [768], *p(name))
        x = p("wte")[0][w["tokens"][0]] + p("wpe")[0][:7]
        for h in [f"h.{number}" for number in range(6)]:
            qkv = linear(norm(x, f"{h}.ln_1"), f"{h}.attn.c_attn").view(7, 3, 12, 64)
            mixed = F.scaled_dot_product_attention(*qkv.permute(1, 2, 0, 3), is_causal=True)
            x = x + linear(mixed.transpose(0, 1).flatten(1), f"{h}.attn.c_proj")
            hidden = F.gelu(linear(norm(x, f"{h}.ln_2"), f"{h}.mlp.c_fc"), approximate="tanh")
            x = x + linear(hidden, f"{h}.mlp.c_proj")
        result = norm(x, "ln_f") @ p("wte")[0].T
    """
    weights = module["fetch"](module["WEIGHTS"], "model.safetensors")
    want = in_torch(reference, tmp_path, weights, tokens=tokens)
    model, caches = module["load_model"](), [[] for _ in range(6)]
    for start, stop in [(0, 5), (5, 6), (6, 7)]:
        got = model(paddle.to_tensor(tokens[:, start:stop]), start, caches)
        np.testing.assert_allclose(got.numpy()[0], want[stop - 1], atol=2e-3)


@pytest.mark.slow
def test_gpt2_writes_in_bfloat16(monkeypatch, capsys):
    monkeypatch.setattr(
        "sys.argv", ["", "1, 2, 3, 4, 5, 6, 7, 8,", "--tokens=1", "--dtype=bfloat16"]
    )
    example("generate")["main"]()
    assert capsys.readouterr().out.endswith("8, 9\n")
