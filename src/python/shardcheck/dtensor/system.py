"""One operator as DTensor handles it: what the engine's audit asks and runs."""

import re

import torch

from shardcheck._core import Abilities, Case, Prices, RuleAccess
from shardcheck.dtensor import deciders, internals, provenance
from shardcheck.dtensor.calls import Template
from shardcheck.dtensor.claims import Propagator
from shardcheck.dtensor.internals import RuleSource
from shardcheck.dtensor.programs.subject import Subject, subject_of
from shardcheck.dtensor.runner import INFERENCE_MODE, Runner
from shardcheck.pytorch.defined import is_defined
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.values import Call

_OBSTACLES = {
    RuleSource.none: "DTensor has neither a rule nor a decomposition for it",
    RuleSource.ignored: "DTensor never uses the rules that you registered: it prefers its own",
}
_ACCESS = {
    RuleSource.table: RuleAccess.listed,
    RuleSource.function: RuleAccess.computed,
    RuleSource.decomposition: RuleAccess.derived,
}
# In milliseconds. DTensor multiplies its rules for one mesh dimension out over the mesh.
_PRICES = Prices(query=0.5, query_per_input=0.4, axis_factor=16, dispatch=0.5, trial=0.3)
_PRICES_OF_TRACING = Prices(query=5, query_per_input=0, axis_factor=2, dispatch=0.5, trial=0.3)
# What training calls beside Core ATen: losses, norms, attention, backward kernels and optimizers.
_OF_TRAINING = re.compile(
    r"loss|entropy|_norm|attention|dropout|bernoulli|backward|_fused_|_foreach_|_amp_|split"
)


def is_of_training(name: str) -> bool:
    packet = name.split(".")[1]
    return bool(_OF_TRAINING.search(packet)) and not packet.startswith(("cudnn_", "miopen_"))


def is_common(name: str) -> bool:
    """Whether ordinary training calls the operator. A user's own is there to be called."""
    namespace, packet, _ = name.split(".")
    if namespace != "aten":
        return namespace != "prims"
    functional = getattr(torch.ops.aten, packet.removesuffix("_"), None)
    overloads = [getattr(functional, overload) for overload in functional or ()]
    is_core = any(torch.Tag.core in overload.tags for overload in overloads)
    return is_core or is_of_training(name)


class DTensorSystem(Propagator, Runner):
    """The methods are those of `audit::System` in the engine."""

    def __init__(self, name: str) -> None:
        Propagator.__init__(self, TorchOperator(name))
        Runner.__init__(self, self._op)

    def abilities(self) -> Abilities:
        source = self.source()
        return Abilities(
            obstacle=_OBSTACLES.get(source, ""),
            rules=_ACCESS.get(source, RuleAccess.hidden),
            prices=_PRICES_OF_TRACING if source is RuleSource.decomposition else _PRICES,
            # Otherwise autograd takes a composite operator apart before DTensor sees it.
            mode=INFERENCE_MODE if internals.is_composite(self._op.overload) else "",
            digest=provenance.stock_digest(self._op.overload),
        )

    def subject(self, call: Call) -> Subject:
        return subject_of(self._op, call)

    def decider(self, call: Call) -> str:
        return deciders.of_operator(self._op.overload)

    def is_defined(self, call: Call) -> bool:
        return is_defined(self._op, call)

    def is_common(self) -> bool:
        return is_common(self._op.name)

    def claims_by_tracing(self, placed: Case) -> bool:
        # A keyword tensor is never moved, so it seems claimed even where the others would be.
        return (
            self.source() is RuleSource.decomposition
            and not Template.of(self._op.schema, placed.call).has_keyword_tensor()
            and self.ask(placed).claims(placed.inputs)
        )
