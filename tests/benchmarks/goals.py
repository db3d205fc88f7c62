"""The results of side_by_side.py against the project's goals."""

from statistics import geometric_mean

from tests.benchmarks.presentation import steps


def _of(engine, key):
    return lambda row: row["engines"][engine][key]


def _ratio(slower, faster):
    return lambda row: slower(row) / faster(row)


def _over(peer):
    return lambda row: steps(row)[f"x {peer}"]


def _threads(statistic):
    return lambda row: row["two_threads_gain"][statistic]


_WARM = _ratio(_of("SOT", "first_ms"), _of("native", "first_ms"))
_COLD = _ratio(_of("compile", "first_ms"), lambda row: row["cold_ready_ms"])
_MEMORY = _ratio(_of("eager", "step_mb"), _of("native", "step_mb"))
_BOTH = ("train", "infer")
_SMALL, _FULL, _ALL = (False,), (True,), (False, True)

# The title, the workloads by mode and by size, the figure of each, their summary, and its goal.
GOALS = (
    ("Step against PyTorch, geomean", _BOTH, _SMALL, _over("PyTorch"), geometric_mean, 1.3),
    ("Step against PyTorch, least", _BOTH, _SMALL, _over("PyTorch"), min, 0.9),
    ("Step against Paddle eager, geomean", ["train"], _SMALL, _over("Paddle"), geometric_mean, 4),
    ("Step against Paddle eager, geomean", ["infer"], _SMALL, _over("Paddle"), geometric_mean, 5),
    ("Full size against PyTorch, least", _BOTH, _FULL, _over("PyTorch"), min, 1),
    ("Warm first call against SOT's, geomean", _BOTH, _SMALL, _WARM, geometric_mean, 10),
    ("Cold until ready against torch.compile, geomean", _BOTH, _ALL, _COLD, geometric_mean, 5),
    ("Cold until ready against torch.compile, least", _BOTH, _ALL, _COLD, min, 5),
    ("Eager's peak memory over ours, least", ["train"], _ALL, _MEMORY, min, 1),
    ("Two threads against one, best steps, least", _BOTH, _SMALL, _threads("best"), min, 1.5),
    ("Two threads against one, medians, least", _BOTH, _SMALL, _threads("median"), min, 1.5),
)  # fmt: skip


def _known(figure, rows):
    """A run may leave out engines and workloads."""
    for row in rows:
        try:
            yield figure(row)
        except KeyError:
            continue


def table(results):
    lines = [f"{'Times better':54}{'measured':>9}{'goal':>6}"]
    for title, modes, sizes, figure, summarize, goal in GOALS:
        for mode in modes:
            rows = [r for r in results["rows"] if r["mode"] == mode and r["is_full_size"] in sizes]
            if figures := list(_known(figure, rows)):
                value = summarize(figures)
                verdict = "" if value >= goal else "  missed"
                lines.append(f"{mode:6}{title:48}{value:9.2f}{goal:6}{verdict}")
    return "\n".join(lines)
