"""A trace as a tree for each thread, and its files: Chrome's JSON and Paddle's protobuf."""

from __future__ import annotations

import dataclasses
import enum
import functools
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from oarlock.formats.files import replacing
from oarlock.formats.messages import message_class
from oarlock.ops.define import check_choice
from paddle.profiler.events import USER, Event

_SCHEMA = {
    "Trace": "1:string:version 2:uint32:span 3:Thread*:threads 4:Pair*:extra",
    "Pair": "1:string:key 2:string:value",
    "Thread": "1:uint64:id 2:Node*:nodes",
    "Node": "1:int64:id 2:int64:parent 3:Event:event 6:Holder*:details",
    "Event": "1:string:name 2:int32:kind 3:uint64:start 4:uint64:end 5:uint64:pid 6:uint64:tid",
    "Holder": "1:Details:inner",
    "Details": """1:uint64:time 2:string:op 3:uint64:pid 4:uint64:tid 5:Inputs:inputs
        6:Empty:dtypes 7:string:stack 8:uint64:op_id""",
    "Inputs": "1:string*:names 2:Shapes*:groups",
    "Shapes": "1:Shape*:shapes",
    "Shape": "1:uint64*:sizes",
    "Empty": "",
}
_KINDS = """Operator Dataloader ProfileStep CudaRuntime Kernel Memcpy Memset UserDefined
    OperatorInner Forward Backward Optimization Communication PythonOp PythonUserDefined""".split()
TracerEventType = enum.StrEnum("TracerEventType", {kind: kind for kind in _KINDS})  # type: ignore[misc]
_trace_class = functools.cache(lambda: message_class(_SCHEMA, "Trace"))


@dataclasses.dataclass
class HostNode:
    """An event and those within it. `type` is a `TracerEventType`, which equals its name."""

    name: str
    type: str
    start_ns: int
    end_ns: int
    process_id: int
    thread_id: int
    input_shapes: dict[str, list[list[int]]] = dataclasses.field(default_factory=dict)
    children_node: list[HostNode] = dataclasses.field(default_factory=list)


def trees(events: Sequence[Event]) -> dict[int, HostNode]:
    """Each thread's events, under a root that spans all time."""
    around: dict[int, list[HostNode]] = {}
    for name, kind, thread, start, end, shapes, _ in sorted(
        events, key=lambda e: (e.start, -e.end)
    ):
        if thread not in around:
            around[thread] = [HostNode("root node", USER, 0, 2**64 - 1, 0, thread)]
        while (open_nodes := around[thread])[-1].end_ns < end:
            open_nodes.pop()
        inputs = {} if shapes is None else {"inputs": shapes}
        node = HostNode(name, kind, start, end, os.getpid(), thread, inputs)
        open_nodes[-1].children_node.append(node)
        open_nodes.append(node)
    return {thread: nodes[0] for thread, nodes in around.items()}


def _walk(root: HostNode) -> Iterator[tuple[int, HostNode]]:
    """Each node after its parent, with the parent's place in this order."""
    nodes = [(-1, root)]
    for at, (parent, node) in enumerate(nodes):
        yield parent, node
        nodes += [(at, child) for child in node.children_node]


def _chrome_event(node: HostNode) -> dict[str, Any]:
    shapes = [shape for group in node.input_shapes.values() for shape in group]
    return {
        "name": node.name,
        "cat": node.type,
        "ph": "X",
        "pid": node.process_id,
        "tid": node.thread_id,
        "ts": node.start_ns / 1000,
        "dur": (node.end_ns - node.start_ns) / 1000,
        "args": {"input_shapes": shapes} if node.input_shapes else {},
    }


def _stored(at: int, parent: int, node: HostNode) -> dict[str, Any]:
    owner = {"pid": node.process_id, "tid": node.thread_id}
    event = {"name": node.name, "kind": _KINDS.index(node.type), **owner}
    event |= {"start": node.start_ns, "end": node.end_ns}
    groups = [{"shapes": [{"sizes": s} for s in group]} for group in node.input_shapes.values()]
    details = {
        "time": node.start_ns,
        "op": node.name,
        "dtypes": {},
        "stack": "",
        "op_id": at,
        **owner,
    }
    details["inputs"] = {"names": list(node.input_shapes), "groups": groups}
    return {
        "id": at,
        "parent": parent,
        "event": event,
        "details": [{"inner": details}] * bool(groups),
    }


def _restored(stored: Any) -> HostNode:
    event = stored.event
    kind = _KINDS[event.kind] if 0 <= event.kind < len(_KINDS) else USER  # Paddle has further ones
    shapes = {
        name: [list(shape.sizes) for shape in group.shapes]
        for details in stored.details
        for name, group in zip(details.inner.inputs.names, details.inner.inputs.groups)
    }
    return HostNode(
        event.name, TracerEventType(kind), event.start, event.end, event.pid, event.tid, shapes
    )


@dataclasses.dataclass
class ProfilerResult:
    """The host's events of one trace."""

    _roots: dict[int, HostNode]
    _extra: dict[str, str] = dataclasses.field(default_factory=dict)
    _version: str = "1.0.2"  # of the format
    _span: int = 0

    def get_data(self) -> dict[int, HostNode]:
        """The root of each thread's tree."""
        return self._roots

    def get_extra_info(self) -> dict[str, str]:
        return self._extra

    def get_version(self) -> str:
        return self._version

    def get_span_indx(self) -> int:
        return self._span

    def save(self, file_name: Any, format: str = "json") -> None:
        """Write the trace, as "json" for Chrome's viewer or as "pb"."""
        check_choice("a trace's format", format, ["json", "pb"])
        threads = {thread: list(_walk(root)) for thread, root in self._roots.items()}
        if format == "json":
            nodes = [node for each in threads.values() for _, node in each[1:]]
            events = [_chrome_event(node) for node in sorted(nodes, key=lambda node: node.end_ns)]
            data = json.dumps({"displayTimeUnit": "ms", "traceEvents": events}).encode()
        else:
            trace = _trace_class()(version=self._version, span=self._span)
            for thread, each in threads.items():
                trace.threads.add(id=thread, nodes=[_stored(at, *x) for at, x in enumerate(each)])
            for key, value in self._extra.items():
                trace.extra.add(key=key, value=value)
            data = trace.SerializeToString()
        with replacing(file_name) as file:
            file.write(data)


def load_profiler_result(filename: Any) -> ProfilerResult:
    """Read a trace that was exported in the format "pb"."""
    from google.protobuf.message import DecodeError

    roots = {}
    try:
        trace = _trace_class().FromString(Path(filename).read_bytes())
        if not trace.version:
            raise DecodeError("no version")
        for thread in trace.threads:
            nodes: dict[int, HostNode] = {}
            for stored in thread.nodes:
                node = _restored(stored)
                if stored.parent == -1:
                    roots[thread.id] = node
                else:
                    nodes[stored.parent].children_node.append(node)
                nodes[stored.id] = node
    except (DecodeError, KeyError) as error:
        raise ValueError(f"{filename} is not a whole trace in the format 'pb'.") from error
    return ProfilerResult(roots, {x.key: x.value for x in trace.extra}, trace.version, trace.span)
