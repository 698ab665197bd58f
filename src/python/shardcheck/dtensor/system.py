"""One operator as DTensor handles it: what the engine's audit asks and runs."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from shardcheck._core import (
    Abilities,
    Case,
    Context,
    InputError,
    Label,
    MeshRun,
    Prices,
    Rule,
    RuleAccess,
    Tensor,
    announce,
    parse_dtype,
    tensors_of,
)
from shardcheck.dtensor import internals, provenance
from shardcheck.dtensor.calls import Template
from shardcheck.dtensor.claims import Propagator, layout_of
from shardcheck.dtensor.internals import RuleSource
from shardcheck.dtensor.rank import Piece, Task, perform
from shardcheck.dtensor.script import write_script
from shardcheck.dtensor.threads import perform_in_shadow, perform_on_threads
from shardcheck.functions.ranks import RankError, Unsupported
from shardcheck.pytorch.dtensors import to_dtensor, without_logging
from shardcheck.pytorch.gloo import SetupError, run_on_gloo
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.pytorch.trace.shadow import Shadow

_INFERENCE_MODE = "inference_mode"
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


class DTensorSystem(Propagator):
    """The methods are those of `audit::System` in the engine."""

    def __init__(self, name: str) -> None:
        super().__init__(TorchOperator(name))
        # What the thread ranks' caches hold. Any other run starts with them empty.
        self._cached: object = None
        internals.release_memory()

    def abilities(self) -> Abilities:
        source = self.source()
        return Abilities(
            obstacle=_OBSTACLES.get(source, ""),
            rules=_ACCESS.get(source, RuleAccess.hidden),
            prices=_PRICES_OF_TRACING if source is RuleSource.decomposition else _PRICES,
            # Otherwise autograd takes a composite operator apart before DTensor sees it.
            mode=_INFERENCE_MODE if internals.is_composite(self._op.overload) else "",
            digest=provenance.stock_digest(self._op.overload),
        )

    def dispatch(
        self, placed: Case, context: Context, on_processes: bool
    ) -> Callable[[MeshRun], None]:
        calls = self._calls(placed, context)
        placements = [[to_dtensor(p) for p in layout] for layout in placed.inputs]
        shapes = [tensor.shape for tensor in tensors_of(placed.call)]
        in_inference = context.mode == _INFERENCE_MODE
        key = (repr(calls), placed.mesh, placed.inputs, in_inference)
        perform = _perform_on_gloo if on_processes else perform_on_threads
        if context.shadow is not None:
            dtypes = [tensor.dtype for tensor in tensors_of(placed.call)]
            perform = functools.partial(perform_in_shadow, Shadow(context.shadow), dtypes)

        # A keyword tensor is never moved, so it seems claimed even where the others would be.
        claimed = (
            self.source() is RuleSource.decomposition
            and not calls[-1].has_keyword_tensor()
            and self.ask(placed).claims(placed.inputs)
        )

        # After another call a trace may fail on that call's stale decisions.
        memory = internals.failures_remembered if len(calls) == 1 else contextlib.nullcontext

        def run_all_ranks(run: MeshRun) -> None:
            announce(self._op, placed.call)
            cold = self._cached != key
            tasks = [
                Task(calls, locals_, placements, shapes, in_inference, context.gathers, cold)
                for locals_ in (list(map(Tensor.to_torch, inputs)) for inputs in run.inputs)
            ]
            self._cached = None
            try:
                with without_logging(), contextlib.ExitStack() as shortcuts:
                    # Real ranks skip nothing, and as forks they would inherit these.
                    if not on_processes:
                        shortcuts.enter_context(internals.short_traces(outermost_too=claimed))
                        shortcuts.enter_context(internals.shapes_remembered())
                        shortcuts.enter_context(memory())
                    _record(perform(placed.mesh, tasks), run)
            except RankError as error:
                run.fail(str(error).splitlines()[0])
            except (SetupError, InputError, Unsupported) as error:
                run.decline(str(error))
            else:
                self._cached = None if on_processes else key

        return run_all_ranks

    def script(
        self,
        placed: Case,
        rule: Rule,
        locals_: list[list[Tensor]],
        output: int,
        context: Context,
    ) -> str:
        calls = self._calls(placed, context)
        title = f"{self._op.name}: {rule}"
        return write_script(title, placed, locals_, output, calls, context.mode == _INFERENCE_MODE)

    def _calls(self, placed: Case, context: Context) -> list[Template]:
        calls = [*context.calls_before, placed.call]
        return [Template.of(self._op.schema, call) for call in calls]


def _record(outputs: list[list[Piece]], run: MeshRun) -> None:
    labels = []
    for piece in outputs[0]:
        layout = layout_of(piece.placements)
        if layout is None:
            run.decline(f"a rule cannot express {piece.placements}")
            return
        labels.append(Label(layout, piece.shape, parse_dtype(str(piece.dtype))))
    run.labels = labels
    run.outputs = [[Tensor.from_torch(piece.local) for piece in pieces] for pieces in outputs]


def _perform_on_gloo(mesh: tuple[int, ...], tasks: Sequence[Task]) -> list[list[Piece]]:
    return run_on_gloo(mesh, [functools.partial(perform, replace(t, cold=True)) for t in tasks])
