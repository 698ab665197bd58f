"""The deliberate differences of the neural-network kernels. docs/kernels.md gives the reasons."""

import re

import torch

from conformance.compare import is_close, magnitude, same_form


def is_deliberate_rejection(found):
    """The built-in kernel rejects a call that PyTorch takes."""
    if found.op == "aten.upsample_bilinear2d.vec":
        return found.ours == "not implemented for uint8"
    if found.op == "aten.convolution.default":
        bias = found.inputs[-1] if found.call["bias"] else found.inputs[0]
        empty = found.call["transposed"] and found.theirs[0].numel() == 0
        return empty or bias.dtype != found.inputs[0].dtype
    if found.op == "aten.native_group_norm.default":
        return found.call["N"] == 0 and found.inputs[0].numel() > 0
    return found.ours.endswith("must be 0, 1 or 2")


def unasked_gradient(found):
    """oneDNN returns the weight's gradient whenever the bias's is asked for."""
    if found.op != "aten.convolution_backward.default" or found.call["output_mask"][1]:
        return False
    asked = found.theirs[:-2] + found.theirs[-1:]
    return same_form(found.ours, asked) and _agrees_in_double_precision(found)


def order_of_arithmetic(found):
    """The order decides whether an infinite input gives NaN or an infinity, and what cancels."""
    if not re.search("_norm|upsample|convolution|grid_sampler|cdist", found.op):
        return False
    return same_form(found.ours, found.theirs) and _agrees_in_double_precision(found)


def _agrees_in_double_precision(found):
    precise = found.in_double_precision()
    if isinstance(precise, str) or [x.shape for x in precise] != [x.shape for x in found.ours]:
        return False
    # A norm multiplies its input by the weight before it subtracts the mean.
    scale = max(map(magnitude, found.inputs)) ** (2 if "_norm" in found.op else 1)
    non_finite_input = not all(x.isfinite().all() for x in found.inputs)
    for ours, theirs in zip(found.ours, precise, strict=True):
        excused = ~ours.isfinite() & ~theirs.to(ours.dtype).isfinite()
        if non_finite_input and "convolution" in found.op:
            # Some backends multiply the zeros of the padding by an infinite weight.
            excused |= theirs.isnan()
        if not is_close(torch.where(excused, 0, ours), torch.where(excused, 0, theirs), scale):
            return False
    return True
