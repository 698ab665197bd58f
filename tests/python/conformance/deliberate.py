"""Where a built-in kernel differs from PyTorch's on purpose. docs/kernels.md gives the reasons."""

import torch

from conformance.deliberate_nn import is_deliberate_rejection, order_of_arithmetic, unasked_gradient
from shardcheck._core import Tensor

PRODUCTS = {f"aten.{name}.default" for name in ("mm", "bmm", "mv", "addmm", "addmv", "baddbmm")}
CLAMPS = {
    f"aten.{name}.default" for name in ("clamp", "clamp_", "clamp_min", "clamp_max", "hardtanh")
}
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32)
BEFORE_2_16 = torch.__version__ < (2, 16)


def is_deliberate(found):
    if isinstance(found.ours, str):
        rules = [_odd_bias, _masked_put, _skipped_check, is_deliberate_rejection]
    elif isinstance(found.theirs, str):
        rules = [_odd_bias, _masked_put, _empty_product]
    else:
        rules = [
            _empty_product,
            _unsorted_topk,
            _zero_alpha,
            _fused_attention,
            _norm_of_scalar,
            _wide_out,
            unasked_gradient,
            order_of_arithmetic,
        ]
    return any(rule(found) for rule in [*rules, _other_release])


def may_change_rules(name, call):
    """Whether a deliberate difference can show in the rules of this call."""
    if name == "aten._adaptive_avg_pool3d.default":
        return not BEFORE_2_16 and len(call["self"].shape) == 5
    if name == "aten.topk.default":
        return not call["sorted"]
    if name == "aten.addmv.default" and call["self"].shape in [(), (1,)]:
        return True
    return name in PRODUCTS and call.get("alpha") == 0


def _has_empty_input(found):
    return any(tensor.numel() == 0 for tensor in found.inputs)


def _other_release(found):
    """The supported releases of PyTorch disagree on the call."""
    if found.op == "aten._adaptive_avg_pool3d.default":
        return not BEFORE_2_16 and isinstance(found.ours, str) and found.inputs[0].size(1) == 0
    if not BEFORE_2_16:
        return False
    if "reflection_pad" in found.op:
        return isinstance(found.ours, str) and found.theirs[0].numel() == 0
    if found.op not in CLAMPS or found.inputs[0].dtype not in INTEGERS:
        return False
    limits = torch.iinfo(found.inputs[0].dtype)
    bounds = [bound for bound in found.call.values() if isinstance(bound, int | float)]
    return any(not limits.min <= bound <= limits.max for bound in bounds)


def _skipped_check(found):
    """PyTorch takes a shortcut before it checks the dtypes, a scalar or a count."""
    if found.op == "aten.repeat.default":
        return min(found.call["repeats"]) < 0 and _has_empty_input(found)
    if found.ours.startswith("a scalar does not fit"):
        return found.theirs[0].numel() == 0 or (
            found.theirs[0].numel() == 1 and found.theirs[0].isinf().all()
        )
    return found.ours.startswith(("expected", "not implemented")) and _has_empty_input(found)


def _masked_put(found):
    """PyTorch hands one value under a mask to `masked_fill`, which has other checks."""
    if found.op != "aten.index_put.default" or found.inputs[-1].numel() != 1:
        return False
    return found.inputs[1].dtype in (torch.bool, torch.uint8)


def _odd_bias(found):
    """Unless a vector is added to a matrix's features, the checks depend on the input's ndim."""
    if found.op != "aten.linear.default" or len(found.inputs) != 3:
        return False
    return (found.inputs[1].ndim, found.inputs[2].ndim) != (2, 1)


def _empty_product(found):
    """With an empty factor PyTorch computes `beta * self` alone, of that shape and dtype."""
    if found.op not in PRODUCTS or len(found.inputs) != 3 or found.inputs[1].numel() > 0:
        return False
    if isinstance(found.theirs, str):
        return "can't be cast" in found.theirs
    ours, theirs = found.ours[0], found.theirs[0]
    return ours.shape != theirs.shape and theirs.shape == found.inputs[0].shape


def _unsorted_topk(found):
    if found.op != "aten.topk.default" or found.call["sorted"]:
        return False
    ordered = found.theirs[0].sort(found.call["dim"], found.call["largest"]).values
    selected = found.inputs[0].gather(found.call["dim"], found.ours[1])
    return all(
        Tensor.from_torch(x) == Tensor.from_torch(ordered) for x in (found.ours[0], selected)
    )


def _zero_alpha(found):
    """Whether `0 * inf` is computed depends on the size of the product."""
    if found.op not in PRODUCTS or found.call.get("alpha") != 0:
        return False
    return not all(factor.isfinite().all() for factor in found.inputs[1:])


def _fused_attention(found):
    """PyTorch's fused kernel masks and scales in another order than the plain one."""
    if "attention" not in found.op:
        return False
    if found.call["is_causal"] and found.call["scale"] is not None and found.call["scale"] <= 0:
        return True
    return found.inputs[0].ndim == 4 and not all(x.isfinite().all() for x in found.inputs)


def _norm_of_scalar(found):
    """Given a dim, PyTorch raises a 0-d tensor to the power `ord`, which may overflow."""
    if found.op != "aten.linalg_vector_norm.default" or found.inputs[0].ndim > 0:
        return False
    return abs(found.call["ord"]) > 3 and found.ours[0].item() == abs(found.inputs[0].item())


def _wide_out(found):
    """The result has the rounding error of the operands' dtype, and not of `out`'s."""
    if found.op != "aten.atan2.out" or found.ours[0].shape != found.theirs[0].shape:
        return False
    rounding = torch.finfo(torch.atan2(*found.inputs[:2]).dtype).eps
    return torch.allclose(found.ours[0], found.theirs[0], 2 * rounding, 0, equal_nan=True)
