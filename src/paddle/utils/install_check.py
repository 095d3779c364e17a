"""A check that the installation works."""

from __future__ import annotations


def run_check() -> None:
    """Run a training step, compare its gradient with NumPy's, and say what it ran on."""
    import numpy as np

    import oarlock
    import paddle
    from oarlock import cpu
    from oarlock.core.modes import untraced

    data, start = np.random.default_rng(0).standard_normal([2, 64, 64], np.float32)
    with untraced(grad_enabled=True):
        weight = paddle.create_parameter(
            [64, 64], "float32", default_initializer=paddle.nn.initializer.Assign(start)
        )
        paddle.mean(paddle.square(paddle.matmul(paddle.to_tensor(data), weight))).backward()
        paddle.optimizer.SGD(0.5, parameters=[weight]).step()
        expected = start - data.T @ (data @ start) / data.size
        if not np.allclose(weight.numpy(), expected, atol=1e-4):
            raise RuntimeError(
                f"a training step gave a wrong result on {cpu.describe()}. "
                "Set OARLOCK_CPU=numpy to run without generated kernels."
            )
    print(f"Oarlock {oarlock.__version__} works: it trained one step on {cpu.describe()}.")
