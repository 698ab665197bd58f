"""Which tensors a real rank gets wrong. It needs only PyTorch, as a finding's script has it."""

import contextlib
import copy
import dataclasses
import datetime
import math
import random
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Replicate
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from shardcheck.parallel.averaging import factors_for, noting_wrappers, replicas_in
from shardcheck.parallel.errors import Incomparable
from shardcheck.parallel.training import Key, Piece, Training, cut

# How long a rank waits in a collective, where the finding is that ranks fail or hang.
PATIENCE = datetime.timedelta(seconds=10)

# Far above float64's rounding, and below the least error that is reported as a fault.
_FLOAT64_ERROR = 1e-6
_NARROW = (torch.float16, torch.bfloat16, torch.float32)


@dataclasses.dataclass
class Trial:
    """A step, and values on which it went wrong."""

    training: Training
    values: list[Tensor]
    # Each rank's own data. The weights and cotangents are whole on all of them.
    data: list[list[Tensor]]
    # The tensors that were wrong. There are none if the ranks failed.
    suspects: list[Key]
    rtol: float = 0
    atol: float = 0

    @property
    def timeout(self) -> datetime.timedelta:
        return datetime.timedelta(minutes=1) if self.suspects else PATIENCE


@dataclasses.dataclass
class Comparison:
    # Each wrong tensor's error, as a share of its size.
    wrong: dict[Key, float]
    # Without a run in float64, a small fault passes for rounding.
    is_exact: bool


def learn_factors(trial: Trial, mesh: DeviceMesh) -> None:
    """Every rank calls this, and takes the first one's."""
    training = trial.training
    training.weight_factor = training.data_factor = 1
    modules: list[nn.Module] = []
    with noting_wrappers(modules):
        plain, pieces = _both_sides(trial, mesh, modules.append)
    expected = {key: piece.value for key, piece in plain.items()}
    found = factors_for(training, expected, pieces, mesh, replicas_in(modules))
    dist.broadcast(factors := torch.tensor(found, dtype=torch.float64), 0)
    training.weight_factor, training.data_factor = factors.tolist()


def compare(trial: Trial, mesh: DeviceMesh) -> Comparison:
    """Every rank calls this. The step runs as it is, and then in float64.

    In bfloat16 a fault may be smaller than the rounding, so that no tolerance tells them apart.
    The first run is judged too, loosely, since code may do something else for each dtype.
    """
    plain, pieces = _both_sides(trial, mesh)
    errors = _errors(trial, plain, pieces, mesh)

    widened = Widened()
    exact: dict[Key, float] = {}
    noise: dict[Key, float] = {}
    # Some kernels have no float64.
    with contextlib.suppress(Exception):
        wide_plain, wide_pieces = widened.both_sides(trial, mesh)
        exact = _errors(trial, wide_plain, wide_pieces, mesh)
        noise = _errors(trial, wide_plain, plain, None)

    wrong = {}
    for key, error in errors.items():
        is_float = plain[key].value.is_floating_point() or plain[key].value.is_complex()
        rounding = max(2 * math.sqrt(widened.epsilon), 8 * noise.get(key, 0)) if is_float else 0
        # Rounding may flip a decision, so a tensor that was right needs the exact run to be wrong.
        if error > rounding and (key in trial.suspects or not exact or error == math.inf):
            wrong[key] = error
        elif exact.get(key, 0) > _FLOAT64_ERROR:
            wrong[key] = exact[key]
    return Comparison(wrong, bool(exact))


def _both_sides(
    trial: Trial, mesh: DeviceMesh, on_built: Callable[[Any], object] = lambda _: None
) -> tuple[dict[Key, Piece], dict[Key, Piece]]:
    def run(values: Sequence[Tensor], on: DeviceMesh | None) -> dict[Key, Piece]:
        torch.default_generator.manual_seed(0)
        random.seed(0)
        return trial.training.run([value.clone() for value in values], on, on_built)

    for group in mesh.get_all_groups():
        dist.distributed_c10d._set_pg_timeout(trial.timeout, group)
    data = trial.data[mesh.get_rank()]
    plain, pieces = run(trial.values, None), run([*data, *trial.values[len(data) :]], mesh)
    # A collective that only some ranks called must not be matched with one of the comparison's.
    dist.barrier()
    if pieces.keys() != plain.keys():
        raise Incomparable("the parallel model does not return the plain model's outputs")
    return plain, pieces


def _errors(
    trial: Trial, plain: Mapping[Key, Piece], pieces: Mapping[Key, Piece], mesh: DeviceMesh | None
) -> dict[Key, float]:
    sizes = {key: _rms(piece.value.nan_to_num(0, 0, 0)) for key, piece in plain.items()}
    # Some gradients are zero but for rounding.
    least = statistics.median_low(sizes.values()) / 16
    errors = {}
    for key, piece in pieces.items():
        got, want = piece.value.detach(), cut(plain[key].value.detach(), piece.layout, mesh)
        fits = got.shape == want.shape and (
            got.dtype == want.dtype or (got.is_floating_point() and want.is_floating_point())
        )
        if mesh is not None and any(placement.is_partial() for placement in piece.layout):
            all_fit = torch.tensor(int(fits))
            dist.all_reduce(all_fit, dist.ReduceOp.MIN)
            if fits := bool(all_fit):
                shares = [p if p.is_partial() else Replicate() for p in piece.layout]
                got = DTensor.from_local(got, mesh, shares).full_tensor()
        if not fits:
            errors[key] = math.inf
            continue
        got, want = got.to(torch.cdouble), want.to(torch.cdouble)
        is_right = torch.isclose(got, want, trial.rtol, trial.atol, equal_nan=True)
        error = _rms((got - want).masked_fill(is_right, 0))
        errors[key] = math.inf if math.isnan(error) else error / (max(sizes[key], least) or 1)
    return errors


def _rms(tensor: Tensor) -> float:
    return float(tensor.detach().to(torch.cdouble).norm()) / math.sqrt(tensor.numel() or 1)


class Widened(TorchDispatchMode):
    """Computes in float64 whatever float is asked for, and notes the coarsest one's epsilon."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.epsilon = torch.finfo(torch.float32).eps

    def both_sides(
        self, trial: Trial, mesh: DeviceMesh
    ) -> tuple[dict[Key, Piece], dict[Key, Piece]]:
        values, data = pytree.tree_map(self._widen, (trial.values, trial.data))
        training = copy.copy(trial.training)
        training.model = copy.deepcopy(training.model)
        training.root._apply(self._widen)
        default = torch.get_default_dtype()
        torch.set_default_dtype(torch.float64)
        try:
            with self:
                return _both_sides(Trial(training, values, data, trial.suspects), mesh)
        finally:
            torch.set_default_dtype(default)

    def __torch_dispatch__(
        self, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        # A copy would not get the writes to it.
        if not func.is_view and not func._schema.is_mutable:
            args, kwargs = pytree.tree_map(self._widen, (args, kwargs))
        return func(*args, **(kwargs or {}))

    def _widen(self, item: Any) -> Any:
        dtype = item.dtype if isinstance(item, Tensor) else item
        if not isinstance(dtype, torch.dtype) or dtype not in _NARROW:
            return item
        self.epsilon = max(self.epsilon, torch.finfo(dtype).eps)
        return item.double() if isinstance(item, Tensor) else torch.float64
