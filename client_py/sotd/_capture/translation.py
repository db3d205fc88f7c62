"""One miss: the conversation with the daemon, and what is done when it fails."""

from __future__ import annotations

import collections
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sotd import _native, _settings
from sotd._backends import graphs, identity
from sotd._daemon import dial
from sotd._daemon.backoff import Backoff
from sotd._daemon.errors import DaemonError, Refused, Unavailable, warn_once
from sotd._telemetry import log
from sotd._telemetry.counting import counters
from sotd.v1 import facts_pb2, service_pb2, translation_pb2

if TYPE_CHECKING:
    from sotd._daemon.call import Call


@dataclass(frozen=True)
class Served:
    variant: translation_pb2.Variant
    digest: bytes
    graph: _native.Graph | None
    replay_plan: bytes
    seconds: float  # That the translation took, without any wait for a compilation.
    was_cached: bool


@dataclass
class _Account:
    """What the daemon has cost one function, or the whole process."""

    seconds: float = 0
    backoff: Backoff = field(default_factory=Backoff)


_process = _Account()
_functions: collections.defaultdict[bytes, _Account] = collections.defaultdict(_Account)


@dataclass
class _Conversation:
    start: service_pb2.TranslateRequest.Start
    fits: Callable[[translation_pb2.Variant], bool]
    answer: Callable[[facts_pb2.Questions], facts_pb2.Answers]
    deadline: float
    has_answered: bool = False  # The answers build on each other, so they cannot start over.
    was_cached: bool = False

    def run(
        self, call: Call[service_pb2.TranslateReply]
    ) -> tuple[service_pb2.Bundle, translation_pb2.Variant]:
        request = service_pb2.TranslateRequest(start=self.start)
        replies = call.replies()
        while True:
            counters.round_trips += 1
            call.send(request.SerializeToString())
            reply = self._await_reply(replies)
            if reply.HasField("translated"):
                counters.translations += 1
                return reply.translated, _variant_of(reply.translated)
            if reply.HasField("questions"):
                self.has_answered = True
                request = service_pb2.TranslateRequest(answers=self.answer(reply.questions))
                continue
            for index, bundle in enumerate(reply.offer.bundles):
                if self.fits(variant := _variant_of(bundle)):
                    if index > 0:
                        call.send(service_pb2.TranslateRequest(taken=index).SerializeToString())
                    counters.remote_hits += 1
                    self.was_cached = True
                    return bundle, variant
            request = service_pb2.TranslateRequest(rejection={})

    def _await_reply(
        self, replies: Iterator[service_pb2.TranslateReply]
    ) -> service_pb2.TranslateReply:
        for reply in replies:
            if reply.store_problem:
                warn_once("store", f"the cache is kept in memory only: {reply.store_problem}")
            if time.monotonic() > self.deadline and not reply.HasField("translated"):
                raise _out_of_time()
            if reply.WhichOneof("kind") is not None:
                return reply
        raise Unavailable("the daemon ended the call early")


def _variant_of(bundle: service_pb2.Bundle) -> translation_pb2.Variant:
    variant = translation_pb2.Variant()
    variant.ParseFromString(bundle.variant)
    return variant


def _out_of_time() -> Refused:
    return Refused(
        f"translations have used up SOTD_FUNCTION_LIMIT ({_settings.function_limit():g} s) "
        f"or SOTD_PROCESS_LIMIT ({_settings.process_limit():g} s); 0 turns a limit off"
    )


def _function_of(entry: translation_pb2.Entry) -> bytes:
    return entry.call.code_digest or b"".join(entry.continuation.points)


def is_backing_off(entry: translation_pb2.Entry) -> bool:
    """Whether it is too soon after a failure to ask again. The entry needs no structure digest."""
    accounts = (_process, _functions[_function_of(entry)])
    return not _settings.strict() and any(account.backoff.remaining() for account in accounts)


def translate(
    entry: translation_pb2.Entry,
    *,
    name: str,
    backend: str,
    precision: str,
    held: Sequence[bytes],
    fits: Callable[[translation_pb2.Variant], bool],
    answer: Callable[[facts_pb2.Questions], facts_pb2.Answers],
    is_marked: bool,
) -> Served | None:
    """Gets a variant for a call that none of those `held` fits.

    `fits` tests the guards of a cached variant, and `answer` informs a simulation. Both run on the
    calling thread. If the daemon is unavailable or refuses, this warns once, starts to back off
    and returns None; under SOTD_STRICT=1 it raises DaemonError. A refusal of a call that is not
    marked is only logged.
    """
    function = _functions[_function_of(entry)]
    client = identity.describe_client(backend, precision)
    start = service_pb2.TranslateRequest.Start(
        client=client, entry=entry, held=held, name=name.encode(errors="replace")
    )
    allowance = min(
        _settings.function_limit() - function.seconds, _settings.process_limit() - _process.seconds
    )
    started = time.monotonic()
    conversation = _Conversation(start, fits, answer, deadline=started + allowance)
    try:
        if allowance <= 0:
            raise _out_of_time()
        bundle, variant = dial.converse(
            "Translate",
            service_pb2.TranslateReply,
            conversation.run,
            can_repeat=lambda: not conversation.has_answered,
        )
        seconds = time.monotonic() - started
        graph = None
        if variant.graph_digest:
            graph = graphs.load(variant.graph_digest, bundle, client, not conversation.was_cached)
    except DaemonError as error:
        is_quiet = isinstance(error, Refused) and not is_marked
        if _settings.strict() and not is_quiet:
            raise
        _give_up(error, function, time.monotonic() - started)
        if is_quiet:
            log.info(str(error))
        else:
            _warn(error)
        return None
    for account in (function, _process):
        account.seconds += seconds
        account.backoff.clear()
    return Served(
        variant, bundle.digest, graph, bundle.replay_plan, seconds, conversation.was_cached
    )


def _give_up(error: DaemonError, function: _Account, seconds: float) -> None:
    # The function backs off in any case, since it may be what brought the daemon down.
    function.backoff.fail(seconds)
    if isinstance(error, Refused):
        function.seconds += seconds
        _process.seconds += seconds
    else:
        _process.backoff.fail(seconds)


def _warn(error: DaemonError) -> None:
    topic = "refusal" if isinstance(error, Refused) else "daemon"
    repeatable = " This run is no longer repeatable." if _settings.wait() else ""
    warn_once(topic, f"{error}. Calls that are not translated yet run eagerly.{repeatable}")


def reset() -> None:
    global _process
    _process = _Account()
    _functions.clear()
