import json
import time

import pytest

import paddle
from oarlock.cpu import runtime
from paddle import profiler


def test_scheduled_steps_are_traced(tmp_path, capsys):
    scheduler = profiler.make_scheduler(closed=1, ready=1, record=2, repeat=2, skip_first=1)
    export = profiler.export_chrome_tracing(tmp_path / "traces", "worker")
    layer, x = paddle.nn.Linear(3, 2), paddle.ones([4, 3])
    rule = paddle.optimizer.SGD(parameters=layer.parameters())
    with profiler.Profiler(scheduler=scheduler, on_trace_ready=export, record_shapes=True) as p:
        for _ in range(11):
            with profiler.RecordEvent('"forward"'):
                y = paddle.exp(layer(x))
                time.sleep(0.002)
            y.backward()
            rule.step()
            p.step(4)
    traces = [json.loads(f.read_text())["traceEvents"] for f in sorted(tmp_path.glob("traces/*"))]
    steps = [[e["name"][-1] for e in events if e["cat"] == "ProfileStep"] for events in traces]
    assert steps == [["3", "4"], ["7", "8"]]
    exp, block = (next(e for e in traces[0] if e["name"] == n) for n in ("exp", '"forward"'))
    assert exp["args"] == {"input_shapes": [[4, 2]]}
    assert block["ts"] <= exp["ts"] <= block["ts"] + block["dur"] and block["dur"] >= 2000
    p.summary(views=profiler.SummaryView.OperatorView)
    rows = {line[:14].strip(): line.split() for line in capsys.readouterr().out.splitlines()}
    assert rows["exp"][1] == rows["optimizer step"][2] == "2"
    assert p.step_info("images").endswith("images/s") and p.step_info() == ""


def test_one_profiler_records_at_a_time():
    with profiler.Profiler(on_trace_ready=id), pytest.raises(RuntimeError, match="another"):
        profiler.Profiler().start()
    with pytest.raises(NotImplementedError, match="profile_memory"):
        profiler.Profiler(profile_memory=True)


def test_a_trace_in_protobuf_is_read_back_as_a_tree(tmp_path):
    x, export = paddle.ones([4, 3]), profiler.export_protobuf(tmp_path, "worker")
    with (
        profiler.Profiler(on_trace_ready=export, record_shapes=True) as p,
        profiler.RecordEvent("猫"),
    ):
        paddle.exp(x)
    (path,) = tmp_path.glob("worker*.paddle_trace.pb")
    (root,) = (result := profiler.load_profiler_result(path)).get_data().values()
    (block,) = root.children_node[0].children_node
    (op,) = block.children_node
    assert (block.name, op.name, op.input_shapes) == ("猫", "exp", {"inputs": [[4, 3]]})
    p.export(tmp_path / "direct.json"), result.save(tmp_path / "again.json")
    assert (tmp_path / "direct.json").read_text() == (tmp_path / "again.json").read_text()
    for damaged in (b"", path.read_bytes()[:-3], b"{}"):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="not a whole trace"):
            profiler.load_profiler_result(path)


def test_ops_that_ran_their_reference_kernels_are_marked(capsys):
    small, large = paddle.rand([3, 3]), paddle.rand([300, 300])
    with profiler.Profiler(on_trace_ready=id) as recording:
        small.tan(), large.asin(), small.median(), small @ small
        paddle.jit.to_static(lambda x: x.cosh())(small)
    recording.summary()
    names = [line[:24].strip() for line in capsys.readouterr().out.splitlines()]
    marked = {name.split()[0] for name in names if " *" in name}
    assert {"tan", "cosh"} <= marked
    assert marked.isdisjoint({"asin", "matmul"}) == runtime.is_available()
