"""One operator as DTensor handles it: what the engine's audit asks and runs."""

import contextlib
import functools
from collections.abc import Callable

from shardcheck._core import (
    Context,
    InputError,
    Label,
    MeshRun,
    Placed,
    Rule,
    RuleSource,
    Tensor,
    announce,
    parse_dtype,
    tensors_of,
)
from shardcheck.dtensor import internals, provenance
from shardcheck.dtensor.calls import Template
from shardcheck.dtensor.claims import Propagator, layout_of
from shardcheck.dtensor.gloo import SetupError, perform_on_gloo
from shardcheck.dtensor.rank import Piece, Task, quietly
from shardcheck.dtensor.script import write_script
from shardcheck.dtensor.threads import perform_in_shadow, perform_on_threads
from shardcheck.functions.ranks import RankError, Unsupported
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.pytorch.trace.shadow import Shadow


class DTensorSubject(Propagator):
    """The methods are those of `audit::Subject` in the engine."""

    def __init__(self, name: str) -> None:
        super().__init__(TorchOperator(name))
        # What the thread ranks' caches hold. Any other run starts with them empty.
        self._cached: object = None
        internals.release_memory()

    def composite(self) -> bool:
        return internals.is_composite(self._op.overload)

    def stock_digest(self) -> str:
        return provenance.stock_digest(self._op.overload)

    def dispatch(
        self, placed: Placed, context: Context, on_processes: bool
    ) -> Callable[[list[Tensor], MeshRun], None]:
        calls = self._calls(placed, context)
        placements = [[internals.to_dtensor(p) for p in layout] for layout in placed.inputs]
        shapes = [tensor.shape for tensor in tensors_of(placed.call)]
        key = (repr(calls), placed.mesh, placed.inputs, shapes, context.inference_mode)
        perform = perform_on_gloo if on_processes else perform_on_threads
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

        def task_for(inputs: list[Tensor]) -> Task:
            locals_ = [tensor.to_torch() for tensor in inputs]
            pieces = map(Piece, locals_, placements, shapes, (local.dtype for local in locals_))
            return Task(
                calls,
                list(pieces),
                context.inference_mode,
                context.gathers,
                cold=self._cached != key,
            )

        def run_all_ranks(_: list[Tensor], run: MeshRun) -> None:
            announce(self._op, placed.call)
            tasks = [task_for(inputs) for inputs in run.inputs]
            self._cached = None
            try:
                with quietly(), contextlib.ExitStack() as shortcuts:
                    # Real ranks skip nothing, and as forks they would inherit these.
                    if not on_processes:
                        shortcuts.enter_context(internals.short_traces(outermost_too=claimed))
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
        placed: Placed,
        rule: Rule,
        locals_: list[list[Tensor]],
        output: int,
        context: Context,
    ) -> str:
        calls = self._calls(placed, context)
        title = f"{self._op.name}: {rule}"
        return write_script(title, placed, locals_, output, calls, context.inference_mode)

    def _calls(self, placed: Placed, context: Context) -> list[Template]:
        calls = [placed.call] if context.after is None else [context.after, placed.call]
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
