"""The graphs of this process, and the background threads that swap native plans into them."""

from __future__ import annotations

import atexit
import collections
import contextlib
import os
import threading
import time
import weakref
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sotd import _native, _settings, _signals
from sotd._backends import hastening, plans
from sotd._daemon import dial
from sotd._daemon.backoff import Backoff
from sotd._daemon.errors import DaemonError, Incompatible, Missing, Refused, Unavailable, warn_once
from sotd._daemon.patience import Patience
from sotd._telemetry import activity
from sotd._telemetry.counting import counters
from sotd._telemetry.text import counted
from sotd.v1 import plan_pb2, service_pb2

if TYPE_CHECKING:
    from sotd._daemon.call import Call

_MOST_THREADS = 4

# A graph's digest, its back end, its way with bfloat16, and the sizes that a plan is just for.
_Key = tuple[bytes, int, int, tuple[int, ...]]


@dataclass(eq=False)
class _Compilation:
    graph: _native.Graph
    request: service_pb2.CompileRequest
    source: bytes  # The graph, for a daemon that has lost it since.
    backoff: Backoff = field(default_factory=Backoff)
    ordered_at: float = field(default_factory=time.monotonic)
    failures: int = 0  # Attempts that found no daemon. It is tried again, but nobody waits for it.


# A graph, and its kernels, last as long as a variant has it.
_graphs = weakref.WeakValueDictionary[_Key, _native.Graph]()
_requests = weakref.WeakKeyDictionary[_native.Graph, service_pb2.CompileRequest]()
# The sources of graphs whose compilation was called off, in case they run again.
_dormant = weakref.WeakKeyDictionary[_native.Graph, bytes]()
_pending: dict[_Key, _Compilation] = {}
_unclaimed: collections.deque[_Compilation] = collections.deque()
_threads: set[threading.Thread] = set()
_errors: list[DaemonError] = []  # Under SOTD_STRICT=1, for the next call or wait to raise.
_changed = threading.Condition()


def _key_of(request: service_pb2.CompileRequest) -> _Key:
    client = request.client
    return request.graph_digest, client.backend, client.target.bfloat16, tuple(request.fixed_sizes)


def load(
    digest: bytes, bundle: service_pb2.Bundle, client: service_pb2.Client, was_translated: bool
) -> _native.Graph:
    """The graph of a bundle, on its native plan as soon as there is one."""
    request = service_pb2.CompileRequest(
        client=client, graph_digest=digest, was_translated=was_translated
    )
    key = _key_of(request)
    with _changed:
        for older in () if _settings.wait() else bundle.superseded_graphs:
            _call_off((older, *key[1:]))
        if (graph := _graphs.get(key)) is None:
            try:
                graph = plans.load_graph(plan_pb2.Plan.FromString(bundle.replay_plan))
            except (LookupError, RuntimeError, ValueError) as error:
                raise Refused(f"a plan could not be loaded: {error}") from error
            _graphs[key] = graph
            _requests[graph] = request
            # A run under SOTD_WAIT=1 must repeat bit for bit, whatever the cache has.
            if bundle.plan_for_derivatives and not _settings.wait():
                _install(graph, bundle.plan_for_derivatives)
            elif bundle.compilable:
                _order(_Compilation(graph, request, bundle.graph))
            else:
                _install(graph, bundle.native_plan)
        _attempt_all_now()  # The daemon has just answered.
        _wait_for(key, bundle.patience_seconds if _settings.may_wait() else 0)
    counters.graphs.add(digest)
    _raise_error()
    return graph


def _call_off(key: _Key) -> None:
    if (job := _pending.pop(key, None)) is not None:
        _dormant[job.graph] = job.source
        job.graph.is_dormant = True


def wake(graph: _native.Graph) -> None:
    """A graph runs again after all, though a more general one has come."""
    with _changed:
        graph.is_dormant = False
        if (source := _dormant.pop(graph, None)) is not None:
            _order(_Compilation(graph, _requests[graph], source))
            _attempt_all_now()


def expect_derivatives(graph: _native.Graph) -> None:
    """Asks for a plan whose backwards can be differentiated in compiled code."""
    with _changed:
        request = _requests.get(graph)
        if request is None or request.expects_derivatives:
            return
        request.expects_derivatives, request.was_translated = True, False
        _order_another(graph, request)
    _raise_error()


def fix_sizes(graph: _native.Graph, sizes: list[int]) -> None:
    """Asks for a plan for just these values of the graph's symbols, since they keep recurring."""
    with _changed:
        if (general := _requests.get(graph)) is None:
            return
        request = service_pb2.CompileRequest(fixed_sizes=sizes)
        request.MergeFrom(general)
        request.was_translated = False
        _order_another(graph, request)
    _raise_error()


def _order_another(graph: _native.Graph, request: service_pb2.CompileRequest) -> None:
    _order(_Compilation(graph, request, source=b""))
    _attempt_all_now()
    _wait_for(_key_of(request), 0)


def _order(job: _Compilation) -> None:
    _pending[_key_of(job.request)] = job
    _unclaimed.append(job)
    job.graph.is_compiling |= bool(job.source)


def _wait_for(key: _Key, patience: float) -> None:
    """Under SOTD_WAIT=1, for however long it takes."""
    limit = None if _settings.wait() else patience
    if key in _pending and limit != 0:
        counters.round_trips += 1
        ops = counted(_pending[key].graph.op_count, "op")
        with activity.waiting_for(f"the compilation of {ops}"):
            _changed.wait_for(lambda: key not in _pending or _pending[key].failures > 0, limit)


def _client_of(graph: object) -> service_pb2.Client:
    request = _requests.get(graph) if isinstance(graph, _native.Graph) else None
    return service_pb2.Client() if request is None else request.client


def backend_asked_for(graph: object) -> str:
    """The compiling back end that the graph was loaded for, or else "replay"."""
    compiling = {service_pb2.BACKEND_AUTO: "auto", service_pb2.BACKEND_NATIVE: "native"}
    return compiling.get(_client_of(graph).backend, "replay")


def rounds_products(graph: object) -> bool:
    """Whether its native plan may round their operands to bfloat16."""
    return _client_of(graph).target.bfloat16 != plan_pb2.Target.UNUSED


def is_compiling(graph: object) -> bool:
    """Whether its native plan is on the way."""
    jobs = (job for job in list(_pending.values()) if not job.request.fixed_sizes)
    return any(job.graph is graph and not job.failures for job in jobs)


def is_any_compiling() -> bool:
    """Whether some graph stays on replay until its native plan comes."""
    return any(job.source and not job.failures for job in list(_pending.values()))


def wait(timeout: float | None = None) -> bool:
    """Blocks until each compilation is installed, has failed or has lost its daemon.

    Returns whether none is left to do.
    """
    with _changed:
        before = {job: job.failures for job in _pending.values()}
        _attempt_all_now()
        with activity.waiting_for(counted(len(before), "compilation")):
            _changed.wait_for(
                lambda: all(job.failures > before.get(job, 0) for job in _pending.values()), timeout
            )
        done = not _pending
    _raise_error()
    return done


def reset() -> None:
    with _changed:
        for table in (_graphs, _requests, _dormant, _pending, _unclaimed, _errors):
            table.clear()
        _changed.notify_all()


def _raise_error() -> None:
    with _changed:
        if _errors:
            raise _errors.pop(0)


def _report(topic: str, error: DaemonError) -> None:
    if _settings.strict():
        _errors.append(error)
    else:
        _warn(topic, error)


def _warn(topic: str, error: DaemonError) -> None:
    repeatable = " This run is no longer repeatable." if _settings.wait() else ""
    try:
        warn_once(topic, f"{error}. Graphs run on Paddle's kernels meanwhile.{repeatable}")
    except Warning:  # The user has made warnings errors, and should get this one in their thread.
        _errors.append(error)


def _install(graph: _native.Graph, plan: bytes) -> None:
    if not plan:
        return
    # A run under SOTD_WAIT=1 must repeat, so no timing may decide in it.
    must_win = backend_asked_for(graph) == "auto" and not _settings.wait()
    try:
        plans.upgrade(graph, plan_pb2.Plan.FromString(plan), must_win)
    except Exception as error:
        _signals.pass_on(error)
        _report("compile", Refused(f"a native plan could not be loaded: {error}"))


def _attempt_all_now() -> None:
    for job in _pending.values():
        job.backoff.clear()
    _changed.notify_all()
    for _ in range(min(len(_unclaimed), _MOST_THREADS - len(_threads))):
        thread = threading.Thread(target=_work, name="sotd-compile", daemon=True)
        try:
            thread.start()
        except RuntimeError as error:
            if not _threads:  # They stay pending, for the next miss or wait.
                for job in _unclaimed:
                    job.failures += 1
                _report("compile", Unavailable(f"no thread can wait for compilations: {error}"))
            return
        _threads.add(thread)


def _is_wanted(job: _Compilation) -> bool:
    return _pending.get(_key_of(job.request)) is job


def _asks_for_native(job: _Compilation) -> bool:
    return job.request.client.backend == service_pb2.BACKEND_NATIVE


def _work() -> None:
    while True:
        with _changed:
            if not _unclaimed:
                _threads.discard(threading.current_thread())
                return
            job = _unclaimed.popleft()
            while _is_wanted(job) and job.backoff.remaining() > 0:
                _changed.wait(job.backoff.remaining())
        if _is_wanted(job):
            _attempt(job)


def _attempt(job: _Compilation) -> None:
    started, plan = time.monotonic(), b""
    failure: DaemonError | None = None
    try:
        with activity.compiling(job.request.graph_digest) as outcome:
            plan = _compile(job)
            outcome.is_compiled = bool(plan)
    except Exception as error:
        _signals.pass_on(error)
        failure = error if isinstance(error, DaemonError) else Refused(str(error))

    # Under the lock, so that neither a fork nor the interpreter's exit meets a half-loaded plan.
    with _changed:
        if not _is_wanted(job):
            return
        _install(job.graph, plan)
        if isinstance(failure, Unavailable):
            _report("daemon", failure)
            # Or whoever waits for those in the queue would sit out one timeout after another.
            for lost in _pending.values() if Patience.is_used_up(_settings.timeout()) else [job]:
                lost.failures += 1
        elif isinstance(failure, Incompatible) and not _asks_for_native(job):
            _warn("compile", failure)  # The daemon has no compiler, which `auto` allows.
        elif failure is not None:
            _report("compile", Refused(f"a graph was not compiled: {failure}"))
        if isinstance(failure, Unavailable) and not _settings.strict():
            job.backoff.fail(time.monotonic() - started)
            _unclaimed.append(job)
        else:
            del _pending[_key_of(job.request)]
            job.graph.is_compiling = False
        _changed.notify_all()


def _compile(job: _Compilation) -> bytes:
    try:
        return _request_plan(job)
    except (Incompatible, Refused):
        if not _is_wanted(job) or not dial.replace_local_daemon():
            raise
    return _request_plan(job)


def _request_plan(job: _Compilation) -> bytes:
    def fetch() -> bytes:
        return dial.converse(
            "Compile", service_pb2.CompileReply, lambda call: _fetch(call, job), in_background=True
        )

    with contextlib.suppress(Missing):
        return fetch()
    if not job.source:
        return b""  # The daemon has lost a graph that came compiled. It keeps the plan that it has.
    job.request.graph = job.source
    return fetch()


def _fetch(call: Call[service_pb2.CompileReply], job: _Compilation) -> bytes:
    for reply in call.finish(job.request.SerializeToString()):
        if reply.HasField("native_plan"):
            return reply.native_plan
        if not _is_wanted(job):
            break
        if job.source:  # Otherwise the graph has a native plan already.
            activity.tell_of_compiling(time.monotonic() - job.ordered_at)
            hastening.tell([(each.graph, each.request) for each in list(_pending.values())])
    raise Refused("the compilation was given up")


def _after_fork_in_child() -> None:
    """The child has no threads. It takes up the parent's compilations when it misses or waits."""
    global _changed
    _changed = threading.Condition()
    _threads.clear()
    _unclaimed.clear()
    _unclaimed.extend(_pending.values())


def _abandon() -> None:
    with _changed:
        _pending.clear()
        _changed.notify_all()


os.register_at_fork(
    before=lambda: _changed.acquire(),
    after_in_parent=lambda: _changed.release(),
    after_in_child=_after_fork_in_child,
)
atexit.register(_abandon)
