"""Runs a built-in kernel beside PyTorch's, and says where they differ."""

import dataclasses
import re

import torch

from shardcheck._core import DType, Registry, Rejected, Tensor, draw_runs, format_call
from shardcheck.pytorch.operators import TorchOperator

TRIALS_PER_CALL = 3
# These trust their callers: on operands that do not agree they go out of bounds or crash.
UNCHECKED = re.compile(r"attention|backward|batch_norm|embedding_bag|pdist|binary_cross_entropy")
FLOATS = (DType.float16, DType.bfloat16, DType.float32, DType.float64)
# In units of the dtype's epsilon. Libraries' special functions are a few units off.
TOLERANCE = {torch.float16: 2, torch.bfloat16: 2, torch.float32: 32, torch.float64: 4096}


@dataclasses.dataclass
class Difference:
    op: str
    call: dict
    inputs: list[torch.Tensor]
    # The outputs, or the message of a rejection.
    ours: list[torch.Tensor] | str
    theirs: list[torch.Tensor] | str

    def in_double_precision(self):
        call = {k: DType.float64 if v in FLOATS else v for k, v in self.call.items()}
        inputs = self.inputs
        if "prod." in self.op and self.call.get("dtype") in FLOATS:
            # The cast comes first, and its errors compound in a product.
            inputs = [inputs[0].to(self.ours[0].dtype)]
        inputs = [x.double() if x.is_floating_point() else x for x in inputs]
        torch.set_default_dtype(torch.float64)
        try:
            outcome = _outcome(
                TorchOperator(self.op).bind(call), [Tensor.from_torch(x) for x in inputs]
            )
        finally:
            torch.set_default_dtype(torch.float32)
        return _to_torch(outcome)

    def __str__(self):
        return (
            f"{self.op}({format_call(self.call)})\n"
            f"inputs: {self.inputs}\nbuilt-in: {self.ours}\nPyTorch: {self.theirs}"
        )


class Twins:
    """The built-in operator of a name and PyTorch's."""

    def __init__(self, name, builtin=None):
        self.ours = builtin or Registry.builtin().get(name)
        self.theirs = TorchOperator(name)
        self.runs = 0
        self.accepted = 0

    def differences(self, calls):
        """Compares each call in full, and as ranks of a mesh make it."""
        for seed, call in enumerate(calls):
            kernels = self._bind(call)
            for inputs, local_call in draw_runs(self.ours, call, seed, TRIALS_PER_CALL):
                bound = self._bind(local_call) if local_call else kernels
                if difference := self._compare(local_call or call, bound, inputs):
                    yield difference

    def _bind(self, call):
        return self.ours.bind(call), self.theirs.bind(call)

    def _compare(self, call, kernels, inputs):
        ours = _outcome(kernels[0], inputs)
        self.runs += 1
        self.accepted += not isinstance(ours, str)
        if isinstance(ours, str) and UNCHECKED.search(self.ours.name):
            return None
        theirs = _outcome(kernels[1], inputs)
        if ours == theirs or (isinstance(ours, str) and isinstance(theirs, str)):
            return None
        found = Difference(self.theirs.name, call, *map(_to_torch, (inputs, ours, theirs)))
        if same_form(found.ours, found.theirs) and self._same_values(found):
            return None
        return found

    def _same_values(self, found):
        scale = max(map(magnitude, found.inputs), default=0.0)
        precise = None
        for output, (ours, theirs) in enumerate(zip(found.ours, found.theirs, strict=True)):
            if is_close(ours, theirs, 0.0) or self._is_tie(found, output):
                continue
            if not ours.is_floating_point():
                return False
            # The built-in kernels round once, so they may be nearer to the exact result.
            precise = precise or found.in_double_precision()
            if isinstance(precise, str) or not _same_shapes(precise[output : output + 1], [ours]):
                return False
            if not is_close(ours, precise[output], scale):
                return False
        return True

    def _is_tie(self, found, output):
        """Whether two index outputs that may break ties either way select the same values."""
        dim = self.ours.tie_dim(found.call, output)
        if dim is None:
            return False
        ours, theirs = (found.inputs[0].gather(dim, x[output]) for x in (found.ours, found.theirs))
        return Tensor.from_torch(ours) == Tensor.from_torch(theirs)


def _outcome(kernel, inputs):
    try:
        return kernel.run(inputs)
    except Rejected as rejection:
        return str(rejection)


def _to_torch(outcome):
    return outcome if isinstance(outcome, str) else [tensor.to_torch() for tensor in outcome]


def _same_shapes(ours, theirs):
    if isinstance(ours, str) or isinstance(theirs, str):
        return False
    return [x.shape for x in ours] == [x.shape for x in theirs]


def same_form(ours, theirs):
    return _same_shapes(ours, theirs) and [x.dtype for x in ours] == [x.dtype for x in theirs]


def magnitude(tensor):
    finite = tensor.double().nan_to_num(0, 0, 0)
    return finite.abs().max().item() if finite.numel() else 0.0


def is_close(ours, theirs, scale):
    """Each element is within its own rounding error, plus what double precision loses where terms
    as large as `scale`, or as the largest result, cancel."""
    if not ours.is_floating_point():
        return torch.equal(ours, theirs)
    info = torch.finfo(ours.dtype)
    relative = TOLERANCE[ours.dtype] * info.eps
    cancelled = max(scale, magnitude(theirs)) * 1e-12 if scale else 0.0
    absolute = cancelled + relative * info.smallest_normal
    rounded = theirs.to(ours.dtype).double()
    return torch.allclose(ours.double(), rounded, relative, absolute, equal_nan=True)
