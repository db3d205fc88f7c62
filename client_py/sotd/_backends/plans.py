"""Plans from the daemon, as graphs that the native module runs."""

from __future__ import annotations

import warnings

from sotd import _settings
from sotd._backends import host
from sotd._backends.host import PlanWarning as PlanWarning
from sotd._native import Graph as Graph
from sotd.v1.plan_pb2 import Plan

_warned_of_fault = False


class PlanError(RuntimeError):
    """A plan failed through no fault of the program's, under SOTD_STRICT=1."""


class CheckWarning(RuntimeWarning):
    """Compiled code and Paddle's kernels disagree."""


def load_graph(plan: Plan) -> Graph:
    """The graph keeps this plan for good, to use where a later one cannot be: give it replay."""
    if plan.native_op_count:
        host.target()
    return Graph(plan)


def upgrade(graph: Graph, plan: Plan, must_win: bool = False) -> None:
    """Makes later calls use `plan`. Any thread may do so; running calls keep the plan they have.

    If it `must_win`, the graph goes back to replay should that prove faster.
    """
    host.target()
    try:
        graph.upgrade(plan, must_win)
    except (LookupError, RuntimeError, ValueError) as fault:
        report_fault(str(fault))


def report_fault(reason: str) -> None:
    global _warned_of_fault
    if _settings.strict():
        raise PlanError(f"a plan failed: {reason}")
    if not _warned_of_fault:
        _warned_of_fault = True
        message = f"sotd: a plan failed, so its graph runs on Paddle's kernels: {reason}"
        warnings.warn(message, PlanWarning, stacklevel=2)
