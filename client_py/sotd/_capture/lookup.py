"""Gets a variant for one call from the daemon, and makes it ready to run."""

from __future__ import annotations

import builtins
import contextlib
import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any

from sotd import _native, _settings, _signals
from sotd._backends import host
from sotd._capture import collector, entries, interruptions, translation, varying
from sotd._capture.options import Options
from sotd._capture.records import history
from sotd._capture.variant import Variant
from sotd._runtime import blocks, resume
from sotd._values import constants, digests, metas, structure
from sotd.v1 import facts_pb2, translation_pb2

if TYPE_CHECKING:
    from sotd._answers.describer import Describer

_SCRIPT_ORIGIN = compile("", "<sotd>", "exec")
# C code that imports a module looks for `__import__` through the running frame's globals.
_SCRIPT_GLOBALS = {"__builtins__": builtins}


class ClientError(Exception):
    """sotd itself failed, which must not fail the job."""


def find(
    key: Hashable,
    roots: tuple[Any, ...],
    options: Options,
    variants: Mapping[Hashable, Sequence[Variant]],
    function: str,
    capture_block: blocks.CaptureBlock,
    misjudgements: int,
) -> Variant | None:
    """None if the daemon cannot help now. `variants` are all that the function has, by key."""
    with _contained():
        entry = entries.parse(key)
        message = entries.message_of(entry, roots)
    if translation.is_backing_off(message):
        return None
    held = list(variants.get(key, ()))
    with _contained():
        # The daemon offers none of these, and another thread may have added one since the miss.
        if fitting := next((each for each in held if each.guards.check(roots) is not None), None):
            return fitting
        message.interpreted_code.extend(entries.interpreted_code())
        message.misjudgements = misjudgements
        message.structure_digest = structure.digest_of(roots)
        axes = varying.declared(entry, roots, options.input_spec)
        breaks = varying.breaks_before(entry, variants)
    backend, precision = options.backend_now(), _settings.precision(options.precision)
    if "paddle" in sys.modules:
        # This loads the shim, which makes guards on tensors quick. Paddle compiles without it.
        host.target(may_warn=backend != "paddle")
    with collector.paused(), contextlib.closing(_Call(roots, axes, breaks)) as call:
        served = translation.translate(
            message,
            name=function,
            backend="replay" if backend == "paddle" else backend,
            precision=precision,
            held=[variant.digest for variant in held],
            fits=call.fits,
            answer=call.answer,
            is_marked=options.is_marked,
        )
        if served is None:
            return None
        variant = call.install(served, _runner_for(served, backend, options), capture_block)
        variant.precision = precision
        if call.values is not None:
            history.note(variant, served, entry, roots, call.values, held, function)
        return variant


@contextlib.contextmanager
def _contained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _signals.pass_on(error)
        raise ClientError(f"{type(error).__name__}: {error}") from error


@_contained()
def _runner_for(
    served: translation.Served, backend: str, options: Options
) -> _native.Runner | None:
    digest = served.variant.graph_digest
    if served.graph is not None and backend == "paddle":
        from sotd._backends import static

        return static.graph_for(digest, served.graph, options)
    if served.graph is not None and _settings.checked_calls():
        from sotd._backends import checking

        return checking.checked(digest, served.graph, served.replay_plan)
    return served.graph


class _Call:
    """Until `close` it holds the user's objects, which must not outlive their call."""

    def __init__(
        self, roots: tuple[Any, ...], axes: metas.Axes, breaks: Sequence[facts_pb2.Answers.Break]
    ) -> None:
        self._roots = roots
        self._axes = axes
        self._breaks = breaks
        self._describer: Describer | None = None
        self._tested: translation_pb2.Variant | None = None

    def close(self) -> None:
        if self._describer is not None:
            self._describer.close()
        vars(self).clear()

    @_contained()
    def answer(self, questions: facts_pb2.Questions) -> facts_pb2.Answers:
        if self._describer is None:  # A call that hits in the daemon's cache needs none.
            from sotd._answers.describer import Describer

            self._describer = Describer(self._roots, self._axes, self._breaks)
        return self._describer.answer(questions)

    def fits(self, variant: translation_pb2.Variant) -> bool:
        try:
            self._test(variant)
        except (LookupError, ValueError) as error:
            _signals.pass_on(error)
            return False  # It needs a module that this process has not loaded.
        return self.values is not None

    def _test(self, variant: translation_pb2.Variant) -> None:
        if variant is not self._tested:
            decoded = tuple(map(constants.decode, variant.guards.constants))
            self._guards = _native.Guards(variant.guards, decoded)
            self.values = self._guards.check(self._roots)
            self._tested = variant

    @_contained()
    def install(
        self,
        served: translation.Served,
        graph: _native.Runner | None,
        capture_block: blocks.CaptureBlock,
    ) -> Variant:
        """Another thread may have changed what the guards read. It then waits for a later call."""
        message = served.variant
        self._test(message)
        script = None
        if message.HasField("code"):
            code = constants.build_code(message.code, _SCRIPT_ORIGIN)
            script = FunctionType(blocks.bind_capture(code, capture_block), _SCRIPT_GLOBALS)
        resume.receive(message.resume_code)
        variant = Variant(
            self._guards,
            graph,
            message.graph_inputs,
            script,
            message.code_inputs,
            message.interruption.is_glance,
        )
        variant.digest, variant.guards = served.digest, self._guards
        variant.graph_digest, variant.serialized = message.graph_digest, message.SerializeToString()
        variant.resume_points = [code.point for code in message.resume_code]
        variant.graph, variant.script = graph, script.__code__ if script else None
        if message.HasField("interruption") and self.values is not None:
            variant.sizes = [self.values[node] for node in message.interruption.size_nodes]
            variant.frames = interruptions.frames_of(message, self.values)
            if not variant.frames and (callee := digests.code_of(self._roots[0])):
                variant.frames = [(callee, callee.co_firstlineno)]
            variant.interruption = interruptions.locate(message, variant.frames)
        return variant
