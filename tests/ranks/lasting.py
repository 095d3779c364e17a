"""Train with a checkpoint at each step, until something fails. A second run takes three more."""

import itertools
from pathlib import Path

from checks import RANK, SIZE, T, close, main, normal

import paddle
import paddle.distributed as dist
from paddle import nn


def built():
    paddle.seed(0)
    with paddle.utils.unique_name.guard():
        net = nn.Sequential(nn.Linear(4, 2048), nn.Tanh(), nn.Linear(2048, 64)).double()
    return net, paddle.optimizer.Adam(1e-3, parameters=net.parameters())


def take(step, model, optimizer, rows=slice(None)):
    model(T(normal(step, 8, 4)[rows])).square().mean().backward()
    optimizer.step()
    optimizer.clear_grad()


def check_training():
    net, optimizer = built()
    model, state = paddle.DataParallel(net), {"model": net.state_dict(), "optimizer": {}, "step": 0}
    steps = itertools.count(1)
    if Path("under way").exists():
        dist.load_state_dict(state, "checkpoint")
        optimizer.set_state_dict(state["optimizer"])
        steps = range(state["step"] + 1, state["step"] + 4)
        print("resumed after step", state["step"])
    for step in steps:
        take(step, model, optimizer, slice(RANK, None, SIZE))
        state |= {"optimizer": optimizer.state_dict(), "step": step}
        dist.save_state_dict(state, "checkpoint")
        if step == 3:
            Path("under way").touch()
    alone = built()
    for step in range(state["step"]):
        take(step + 1, *alone)
    for got, want in zip(net.parameters(), alone[0].parameters()):
        close(got, want)


main(globals())
