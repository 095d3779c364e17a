"""Random nests of branches, loops and jumps, converted and against plain Python."""

import random
import runpy

import numpy as np
import pytest

import paddle
from paddle.static import InputSpec

STEPS = [
    "{v} = paddle.tanh({w}) + 0.3",
    "{v} = {v} * {w} * 0.5 - 0.2",
    "{v} = paddle.sin({v} + count)",
    "count += 1",
    "store[0] = store[1] * 0.5 + {v}.mean()",
    "store[1:] = {w}.sum() * 0.1",
    "{v} = {v} - {w}.detach() * 0.5 + store[0]",
    "{v} = {w} * 0.9 if {test} else -{v}",
    "kept.append({v}.sum())",
]
TESTS = [
    "{v}.mean() > 0.11",
    "count < 2",
    "x.shape[0] > 2",
    "True",
    "not {v}.max() > {w}.min() + 1",
]


def block(draw, depth, in_loop):
    def fill(text):
        test = draw.choice([" and ", " or "]).join(draw.sample(TESTS, draw.randint(1, 2)))
        return text.replace("{test}", test).format(v=draw.choice("ab"), w=draw.choice("abx"))

    def inner(in_loop):
        return [f"    {line}" for line in block(draw, depth - 1, in_loop)]

    lines = []
    for _ in range(draw.randint(1, 3)):
        kind = draw.choice(["step", "step", "if", "for", "while", "jump"] if depth else ["step"])
        if kind == "step":
            lines.append(fill(draw.choice(STEPS)))
        elif kind == "if":
            lines += [fill("if {test}:"), *inner(in_loop), "else:", *inner(in_loop)]
        elif kind == "for":
            over = draw.choice(["range(2)", "range(len(x))", "x"])
            lines += [f"for _ in {over}:", *inner(True)]
            lines += ["else:", *inner(in_loop)] if draw.random() < 0.2 else []
        elif kind == "while":
            lines += [fill("while count < 4 and ({test}):"), "    count += 1", *inner(True)]
        else:
            jump = draw.choice(["return a * b + store.sum()", *["break", "continue"] * in_loop])
            lines += [fill("if {test}:"), f"    {jump}"]
    return lines


def check(seed, folder):
    lines = [
        "a, b, count, store, kept = x * 1, paddle.ones_like(x), 0, paddle.zeros([2], x.dtype), []",
        "kept.append(x.sum())",
        *block(random.Random(seed), 3, False),
        "return a + b * count + store.sum() + paddle.stack(kept).mean()",
    ]
    source = "import paddle\ndef f(x):\n" + "".join(f"    {line}\n" for line in lines)
    (path := folder / f"program_{seed}.py").write_text(source)
    function = runpy.run_path(str(path))["f"]
    graph = paddle.jit.to_static(function, [InputSpec([None], "float64")], full_graph=True)
    for size in 1, 3, 4:
        data, found = np.random.default_rng([seed, size]).normal(size=size), []
        for version in function, graph:
            x = paddle.to_tensor(data, stop_gradient=False)
            (y := version(x)).backward(paddle.to_tensor(data))
            found.append([y.numpy(), np.zeros(size) if x.grad is None else x.grad.numpy()])
        np.testing.assert_allclose(*found, rtol=1e-8, atol=1e-10, err_msg=source)


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program_keeps_its_meaning(seed, tmp_path):
    check(seed, tmp_path)
