"""Calls with the results that the real FBGEMM gave, as JSON."""

import json
import pathlib

from shardcheck._core import Registry, Rejected, Tensor, TensorSpec, parse_dtype, tensors_of

PATH = pathlib.Path(__file__).parents[2] / "cases" / "fbgemm-recorded.json"


def outcome(op, call):
    """The outputs of a call whose tensors all have values, or None if it is rejected."""
    try:
        return op.bind(call).run([spec.values for spec in tensors_of(call)])
    except Rejected:
        return None


def write(entries):
    """Each entry is an operator's name, a call and its outcome."""
    lines = (
        json.dumps({"op": name, "args": call, "outputs": outputs}, default=_encode, separators=",:")
        for name, call, outputs in entries
    )
    PATH.write_text("[\n" + ",\n".join(lines) + "\n]\n")


def read():
    """Each entry is a built-in operator, a call and FBGEMM's outcome."""
    for entry in json.loads(PATH.read_text(), object_hook=_decode):
        op = Registry.builtin().get(entry["op"])
        outputs = entry["outputs"] and [spec.values for spec in entry["outputs"]]
        yield op, op.schema.bind(entry["args"]), outputs


def _encode(value):
    tensor = value.values if isinstance(value, TensorSpec) else value
    values = tensor.to_torch().flatten().tolist()
    return {"shape": list(tensor.shape), "dtype": tensor.dtype.name, "values": values}


def _decode(fields):
    if "dtype" not in fields:
        return fields
    tensor = Tensor.of(parse_dtype(fields["dtype"]), fields["shape"], fields["values"])
    return TensorSpec.fixed(tensor)
