"""Running calls and programs on DTensor: the part of `audit::System` that needs no rules."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import torch

from shardcheck._core import (
    Account,
    Case,
    Context,
    FaultClass,
    InputError,
    Kernel,
    Label,
    MeshRun,
    Offer,
    Operator,
    Program,
    ProgramStep,
    Rule,
    Tensor,
    announce,
    parse_dtype,
    tensors_of,
)
from shardcheck.dtensor import deciders, internals
from shardcheck.dtensor.claims import layout_of
from shardcheck.dtensor.launcher import perform_on_gloo
from shardcheck.dtensor.programs.helpers import altered
from shardcheck.dtensor.programs.source import Source, steps_of, write_reference, write_source
from shardcheck.dtensor.programs.steps import Step, offers
from shardcheck.dtensor.programs.subject import Subject
from shardcheck.dtensor.rank import Piece, Scene, Task
from shardcheck.dtensor.script import Finding, write_script
from shardcheck.dtensor.threads import perform_in_shadow, perform_on_threads, positions_in
from shardcheck.functions.ranks import Arrays, RankError, Unsupported
from shardcheck.messages import without_logging
from shardcheck.pytorch.dtensors import to_dtensor
from shardcheck.pytorch.gloo import SetupError
from shardcheck.pytorch.trace.mode import eagerly
from shardcheck.pytorch.trace.shadow import Shadow
from shardcheck.values import Call

INFERENCE_MODE = "inference_mode"


class Runner:
    def __init__(self, op: Operator) -> None:
        self._operator = op
        # What the thread ranks' caches hold. Any other run starts with them empty.
        self._cached: object = None
        internals.release_memory()

    def subject(self, call: Call) -> Subject:
        raise NotImplementedError

    def decider(self, call: Call) -> str:
        """The function of DTensor that decides on the call, and where it is."""
        raise NotImplementedError

    def is_common(self) -> bool:
        """Whether ordinary training calls the operator."""
        return True

    def claims_by_tracing(self, placed: Case) -> bool:
        """Whether a decomposition gives a rule for just these placements."""
        return False

    def check_steps(self, call: Call, steps: list[ProgramStep]) -> None:
        """Raises `InputError` for steps that a user has given, and that cannot be."""
        write_source(self.subject(call), Program(steps=steps))

    def steps(self, placed: Case) -> list[Offer] | None:
        return list(offers(self.subject(placed.call), placed))

    def reference(self, call: Call, context: Context) -> Kernel:
        subject = self.subject(call)
        # Steps that do not suit the call are a rejection, which only a run can give.
        program = functools.cache(lambda: write_reference(subject, context.program, context.part))

        def body(inputs: Arrays) -> Arrays:
            with torch.enable_grad(), torch.random.fork_rng(devices=[], enabled=subject.is_random):
                return [x.detach() for x in program()(inputs).values()]

        if context.shadow is not None:
            body = Shadow(context.shadow).of(body, [spec.dtype for spec in tensors_of(call)])  # type: ignore[assignment]

        def run(inputs: Sequence[Tensor]) -> list[Tensor]:
            if not announce(self._operator, call):
                raise InputError("the call has crashed before")
            with eagerly() if context.shadow else contextlib.nullcontext():
                return list(map(Tensor.from_torch, body([x.to_torch() for x in inputs])))

        return Kernel.of_function(run)

    def dispatch(
        self, placed: Case, context: Context, on_processes: bool
    ) -> Callable[[MeshRun], None]:
        program = context.program
        task = Task(
            self._source(placed.call, context),
            _scene_of(placed, program),
            inputs=[],
            placements=[[to_dtensor(p) for p in layout] for layout in placed.inputs],
            shapes=[tensor.shape for tensor in tensors_of(placed.call)],
            orders_shards=_orders_shards(program),
            inference_mode=context.mode == INFERENCE_MODE,
            gathers=context.gathers,
            cold=True,
        )
        perform = perform_on_gloo if on_processes else perform_on_threads
        if context.shadow is not None:
            dtypes = [tensor.dtype for tensor in tensors_of(placed.call)]
            perform = functools.partial(perform_in_shadow, Shadow(context.shadow), dtypes)
        # Programs are planned on placements that a decomposition claims.
        claimed = bool(program.steps) or self.claims_by_tracing(placed)
        # After another call a trace may fail on that call's stale decisions.
        is_first = program.earlier is None
        memory = internals.failures_remembered if is_first else contextlib.nullcontext

        def run_all_ranks(run: MeshRun) -> None:
            announce(self._operator, placed.call)
            warm = replace(task, cold=on_processes or self._cached != task)
            self._cached = None
            try:
                # These hold in this process alone, not on gloo ranks.
                with (
                    without_logging(),
                    internals.short_traces(outermost_too=claimed),
                    internals.shapes_remembered(),
                    memory(),
                ):
                    outputs = perform(task.scene, list(_tasks(warm, run.inputs)))
                    _record(_in_mesh_order(task.scene, outputs), run, bool(program.shows))
            except RankError as error:
                run.fail(str(error).splitlines()[0])
            except (SetupError, InputError, Unsupported) as error:
                run.decline(str(error))
            else:
                self._cached = None if on_processes else task

        return run_all_ranks

    def account_of(
        self,
        placed: Case,
        rule: Rule,
        locals_: list[list[Tensor]],
        output: int,
        context: Context,
        error: float,
        raises: bool,
    ) -> Account:
        program = context.program
        source = self._source(placed.call, context)
        inputs = [spec.values.to_torch() for spec in tensors_of(placed.call) if spec.values]
        shown = source.run([x.clone() for x in inputs])
        name = program.shows or list(shown)[output]
        wrong = source.expression(name)
        steps = [step for step, _ in steps_of(program)]
        finding = Finding(
            f"{self._operator.name}: {rule}",
            source.function(wrong),
            placed,
            locals_,
            _scene_of(placed, program),
            _orders_shards(program),
            context.mode == INFERENCE_MODE,
            error,
            raises,
        )
        exercised = (deciders.named(step.decider) for step in reversed(steps) if step.decider)
        clauses = [step.clause for step in steps]
        fault = _fault_of(steps, name)
        if fault is None and name in source.parameters:
            is_updated = not torch.equal(shown[name], inputs[source.parameters.index(name)])
            fault = FaultClass.lost_write if is_updated else None
            clauses.append(f"an input is {'updated on the side' if is_updated else 'read again'}")
        if name.startswith("strides("):
            clauses.append("the result's strides are read")
        if program.earlier is not None:
            # Only this call's tensors have values, so they always differ.
            options = {key: x for key, x in program.earlier.items() if not tensors_of({key: x})}
            changed = (key for key, x in options.items() if x != placed.call[key])
            clauses.append(f"it follows a call with another {next(changed, 'type of number')}")
        is_program = bool(program.shows) or program.earlier is not None
        return Account(
            script=write_script(finding),
            decider=next(filter(None, exercised), "") or self.decider(placed.call),
            oddities=sum(step.is_odd for step in steps)
            + (not self.is_common())
            + name.startswith("strides("),
            lines=[*source.body.splitlines(), f"return {wrong}"] if is_program else [],
            fault=fault,
            clauses=clauses,
        )

    def _source(self, call: Call, context: Context) -> Source:
        program = context.program
        earlier = None if program.earlier is None else self.subject(program.earlier)
        return write_source(self.subject(call), program, context.part, earlier)


def _fault_of(steps: Sequence[Step], wrong: str) -> FaultClass | None:
    if wrong.startswith("strides("):
        return FaultClass.shapes
    faults = [step.fault for step in steps if step.fault is not None]
    # A gradient that follows from a lost write is that write's fault.
    return FaultClass.lost_write if FaultClass.lost_write in faults else next(iter(faults), None)


def _scene_of(placed: Case, program: Program) -> Scene:
    return Scene(placed.mesh, next((step.mesh for step, _ in steps_of(program) if step.mesh), ""))


def _orders_shards(program: Program) -> bool:
    return any(step.orders_shards for step, _ in steps_of(program))


def _tasks(task: Task, inputs: Sequence[Sequence[Tensor]]) -> Iterator[Task]:
    """One for each rank of the world. `inputs` are by position in the mesh."""
    for rank, position in enumerate(positions_in(task.scene)):
        first, *others = (tensor.to_torch() for tensor in inputs[position])
        yield replace(task, inputs=[first if rank < len(inputs) else altered(first), *others])


def _in_mesh_order(scene: Scene, outputs: list[list[Piece]]) -> list[list[Piece]]:
    positions = positions_in(scene)
    return [outputs[positions.index(position)] for position in range(math.prod(scene.sizes))]


def _record(outputs: list[list[Piece]], run: MeshRun, is_program: bool) -> None:
    labels = []
    for piece in outputs[0]:
        layout = layout_of(piece.placements)
        if layout is None and not is_program:
            run.decline(f"a rule cannot express {piece.placements}")
            return
        name = piece.name if is_program else ""
        labels.append(Label(layout, piece.shape, parse_dtype(str(piece.dtype)), name))
    run.labels = labels
    run.outputs = [[Tensor.from_torch(piece.local) for piece in pieces] for pieces in outputs]
