"""Open an ONNX file, and find its input, its result and the nodes between them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

from hdforge.compiler.onnx_import import elementwise, lstm, rearranging, reducing, sliding
from hdforge.compiler.onnx_import.constants import FOLDED
from hdforge.compiler.onnx_import.node import label
from hdforge.compiler.onnx_import.refusals import MAX_NODES, RefusedError, accept, limit, one_line

FIRST_OPSET = 13
# Protocol buffers end here; larger networks keep their weights in files of their own.
MAX_FILE_BYTES = (1 << 31) - 1
HANDLERS = {
    operator: handler
    for module in (elementwise, lstm, rearranging, reducing, sliding)
    for operator, handler in module.HANDLERS.items()
}
_STANDARD = ("", "ai.onnx")


@dataclass(frozen=True)
class Source:
    folder: Path
    opset: int
    input: onnx.ValueInfoProto
    output: str
    nodes: list[onnx.NodeProto]
    initializers: dict[str, onnx.TensorProto]
    notices: tuple[str, ...]


def describe(node: onnx.NodeProto) -> str:
    operator = node.op_type if node.domain in _STANDARD else f"{node.domain}.{node.op_type}"
    return f"node {label(node)!r} ({repr(operator)[1:-1]})"


def read_source(path: Path, output: str | None) -> Source:
    model, opset = _load(path)
    graph = model.graph
    limit(len(graph.node), MAX_NODES, "nodes")
    nodes = list(graph.node)
    notices: tuple[str, ...] = ()
    names = list(dict.fromkeys(each.name for each in graph.output))
    if output is None:
        output = _plain_result(nodes, names)
        notices = (f"took the output {output!r}; --output chooses another",) * (len(names) > 1)
    accept(
        output in names or (output and any(output in node.output for node in nodes)),
        f"--output {output!r} is not in the network, whose outputs are {_listed(names)}",
    )
    nodes = _ancestors(nodes, output)
    initializers = {each.name: each for each in graph.initializer}
    used = {output, *(name for node in nodes for name in node.input)} - initializers.keys()
    inputs = [each for each in graph.input if each.name in used]
    accept(inputs, f"the output {output!r} does not depend on an input")
    accept(
        len(inputs) == 1,
        f"the network has the inputs {_listed(each.name for each in inputs)}; one is supported",
    )
    _check_nodes(nodes, output, opset)
    return Source(path.parent, opset, inputs[0], output, nodes, initializers, notices)


def _load(path: Path) -> tuple[onnx.ModelProto, int]:
    limit(path.stat().st_size, MAX_FILE_BYTES, "bytes")
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
    except (DecodeError, ValueError, RuntimeError, onnx.checker.ValidationError):
        raise RefusedError("not an ONNX file, or a damaged one") from None
    opsets = [each.version for each in model.opset_import if each.domain in _STANDARD]
    accept(opsets and model.graph.output, "not an ONNX file, or a damaged one")
    newest = onnx.defs.onnx_opset_version()
    accept(
        FIRST_OPSET <= opsets[0] <= newest,
        f"opset {opsets[0]} is not supported; export with an opset from {FIRST_OPSET} to {newest}",
    )
    return model, opsets[0]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))


def _ancestors(nodes: list[onnx.NodeProto], output: str) -> list[onnx.NodeProto]:
    needed, kept = {output}, []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            kept.append(node)
            needed.update(filter(None, node.input))
    return kept[::-1]


def _plain_result(nodes: list[onnx.NodeProto], outputs: list[str]) -> str:
    """The output for which all the others are only stops on the way, such as an LSTM's state."""
    free = {*rearranging.HANDLERS, "Concat", "Constant"}
    limit(len(outputs), 100, "outputs without --output")
    work = {
        name: {id(node) for node in _ancestors(nodes, name) if node.op_type not in free}
        for name in outputs
    }
    for name in outputs:
        if all(work[other] < work[name] for other in outputs if other != name):
            return name
    raise RefusedError(f"the network has the outputs {_listed(outputs)}; choose one with --output")


def _check_nodes(nodes: list[onnx.NodeProto], output: str, opset: int) -> None:
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": opset}
    for node in nodes:
        is_known = node.domain in _STANDARD and (node.op_type in HANDLERS or node.op_type in FOLDED)
        accept(is_known, f"{describe(node)}: this operator is not supported")
        node.domain = ""
        # The checker would look for a Constant's weight file in the working directory.
        if node.op_type != "Constant":
            try:
                onnx.checker.check_node(node, context)
            except (onnx.checker.ValidationError, ValueError) as error:
                raise RefusedError(f"{describe(node)}: {one_line(error)}") from None
    # Going back from the output, only free operators may come before a Softmax is met.
    tail = output
    for node in reversed(nodes):
        is_last = tail in node.output
        if node.op_type in ("Softmax", "LogSoftmax"):
            accept(is_last, f"{describe(node)}: it is supported only as the last operator")
            tail = ""
        elif is_last and node.op_type in rearranging.HANDLERS.keys() - {"Gather", "Slice"}:
            tail = node.input[0]
