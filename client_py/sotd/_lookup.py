"""Gets a variant for one call from the daemon, and makes it ready to run."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from types import CodeType, FunctionType
from typing import Any

from sotd import (
    _blocks,
    _checking,
    _constants,
    _daemon,
    _history,
    _interruptions,
    _native,
    _plans,
    _portable,
    _resume,
    _settings,
    _varying,
)
from sotd._describe import Describer
from sotd._options import Options
from sotd.v1 import facts_pb2, translation_pb2

_SCRIPT_ORIGIN = compile("", "<sotd>", "exec")

_pauses: list[None] = []  # Not empty while sotd has the garbage collector off.


class ClientError(Exception):
    """sotd itself failed, which must not fail the job."""


class Variant(_native.Variant):
    digest = b""
    message = translation_pb2.Variant()
    guards: _native.Guards
    graph: _native.Runner | None = None
    script: CodeType | None = None
    history = _history.History()
    sizes: frozenset[int] = frozenset()  # Of its symbolic axes, in the call that it came for.
    interruption: _interruptions.Interruption | None = None
    frames: Sequence[tuple[CodeType, int]] = ()  # Where it is interrupted, outermost first.


def catch_all() -> Variant:
    """Fits every call, and leaves it to the interpreter."""
    return Variant(_native.Guards(facts_pb2.Guards(), ()), None, (), None, ())


def find(
    entry: Any,
    roots: tuple[Any, ...],
    options: Options,
    variants: Mapping[Any, Sequence[Variant]],
    function: str,
) -> Variant | None:
    """None if the daemon cannot help now. `entry` is as the native dispatcher gives it."""
    message = _entry_message(entry, roots)
    if _daemon.is_backing_off(message):
        return None
    with _contained():
        message.structure_digest = _portable.structure_digest(roots)
    backend = options.backend_now()
    if "paddle" in sys.modules:
        # This loads the shim, which makes guards on tensors quick. Paddle compiles without it.
        _plans.target(may_warn=backend != "paddle")
    held = variants[entry]
    with _contained():
        everything = [variant for known in variants.values() for variant in known]
        varying = _varying.expected(entry, roots, options.input_spec, everything)
    with _collector_paused(), contextlib.closing(_Call(roots, varying)) as call:
        served = _daemon.translate(
            message,
            backend="replay" if backend == "paddle" else backend,
            held=[variant.digest for variant in held],
            fits=call.fits,
            answer=call.answer,
        )
        if served is None:
            return None
        variant = call.install(served, options)
        if call.values is not None:
            _history.note(variant, served, entry, roots, call.values, held, function)
        return variant


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Describing a call makes many short-lived lists, which would set off a full collection.

    With a model library loaded, one of those takes longer than the translation.
    """
    if not gc.isenabled():
        yield
        return
    _pauses.append(None)
    gc.disable()
    try:
        yield
    finally:
        _resume_collector()


def _resume_collector() -> None:
    if _pauses:
        _pauses.clear()
        gc.enable()


os.register_at_fork(after_in_child=_resume_collector)  # The thread that paused it is not there.


@contextlib.contextmanager
def _contained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ClientError(f"{type(error).__name__}: {error}") from error


@_contained()
def _entry_message(entry: Any, roots: tuple[Any, ...]) -> translation_pb2.Entry:
    message = translation_pb2.Entry()
    message.interpreted_code.extend(_portable.interpreted_code())
    count, *keywords = entry if isinstance(entry, tuple) else (entry,)
    if isinstance(count, bytes):
        message.continuation.points.extend(entry)
        return message
    message.call.positional_count = count
    message.call.keywords.extend(keywords)
    message.call.code_digest = _portable.digest_of_callee(roots[0])
    return message


class _Call:
    """Until `close` it holds the user's objects, which must not outlive their call."""

    def __init__(self, roots: tuple[Any, ...], varying: _varying.Axes) -> None:
        self._roots = roots
        self._describer = Describer(roots, varying)
        self._tested: translation_pb2.Variant | None = None

    def close(self) -> None:
        self._describer.close()
        vars(self).clear()

    @_contained()
    def answer(self, questions: facts_pb2.Questions) -> facts_pb2.Answers:
        return self._describer.answer(questions)

    def fits(self, variant: translation_pb2.Variant) -> bool:
        try:
            self._test(variant)
        except (LookupError, ValueError):  # It needs a module that this process has not loaded.
            return False
        return self.values is not None

    def _test(self, variant: translation_pb2.Variant) -> None:
        if variant is not self._tested:
            constants = tuple(map(_constants.decode, variant.guards.constants))
            self._guards = _native.Guards(variant.guards, constants)
            self.values = self._guards.check(self._roots)
            self._tested = variant

    @_contained()
    def install(self, served: _daemon.Served, options: Options) -> Variant:
        """Another thread may have changed what the guards read. It then waits for a later call."""
        message = served.variant
        self._test(message)
        script = None
        if message.HasField("code"):
            code = _constants.build_code(message.code, _SCRIPT_ORIGIN)
            script = FunctionType(_blocks.bind_options(code, options), {})
        _resume.receive(message.resume_code)
        inputs = message.graph_inputs
        graph: _native.Runner | None = served.graph
        if options.backend_now() == "paddle" and served.graph is not None:
            from sotd import _static

            graph = _static.graph_for(message.graph_digest, served.graph, options)
        elif _settings.checked_calls() and served.graph is not None:
            graph = _checking.checked(message.graph_digest, served.graph, served.replay_plan)
        variant = Variant(self._guards, graph, inputs, script, message.code_inputs)
        variant.digest, variant.message, variant.guards = served.digest, message, self._guards
        variant.graph, variant.script = graph, script.__code__ if script else None
        if message.HasField("interruption") and self.values is not None:
            variant.sizes = _varying.sizes_of(message, self.values)
            variant.frames = _interruptions.frames_of(message, self.values)
            if not variant.frames and (callee := _portable.code_of(self._roots[0])):
                variant.frames = [(callee, callee.co_firstlineno)]
            variant.interruption = _interruptions.locate(message, variant.frames)
        return variant
