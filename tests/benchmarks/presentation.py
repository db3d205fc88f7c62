"""The results of side_by_side.py, as sections of the manual and as a chart."""

import contextlib
import html
from statistics import geometric_mean

from tests.benchmarks.figures import Section, number, paragraph, table

COLOURS = {
    "eager": "#bbbbbb",
    "SOT": "#888888",
    "replay": "#88ccee",
    "native": "#0077bb",
    "torch": "#eecc66",
    "compile": "#ee7733",
    "JAX": "#009988",
}
_MODES = {"train": "Training", "infer": "Inference"}
_STEPS = {"train": "a whole step, with its optimizer,", "infer": "a step"}
_PEERS = {"train": ("torch", "compile", "JAX"), "infer": ("torch", "compile")}
_FASTEST_PEER = {
    "train": "the fastest of PyTorch, `torch.compile` and JAX",
    "infer": "the faster of PyTorch and `torch.compile`",
}
_SIZES = {"small": "small models", "full": "full-size models"}


def _figures(row, key):
    return {engine: figures[key] for engine, figures in row["engines"].items()}


def _gain(row, *peers):
    """How many times as fast `native` is as the fastest of `peers`."""
    times = _figures(row, "step_ms")
    return min(times[peer] for peer in peers) / times["native"]


def _over_eager(row):
    return _gain(row, "eager")


def _over_peers(row):
    return _gain(row, *_PEERS[row["mode"]])


def _table(title, rows, columns):
    """A run may leave out engines, and with them the columns that need their figures."""
    cells = {}
    for name, cell_of in columns.items():
        with contextlib.suppress(KeyError):
            cells[name] = [cell_of(row) for row in rows]
    models = (f"`{row['model']}`" for row in rows)
    return table([title, *cells], zip(models, *cells.values(), strict=True))


def _column(engine, key, spell):
    return lambda row: spell(row["engines"][engine][key])


def _steps(rows):
    def share_of_peak(row):
        gflops = row["flops"] / row["engines"]["native"]["step_ms"] / 1e6
        return f"{gflops / max(each['peak_gflops'] for each in rows):.0%}"

    columns = {engine: _column(engine, "step_ms", number) for engine in COLOURS} | {
        "x Paddle": lambda row: f"{_over_eager(row):.1f}",
        "x peer": lambda row: f"{_over_peers(row):.1f}",
        "Share of peak": share_of_peak,
    }
    return _table("Step, ms", rows, columns)


def _first_calls(rows):
    whole = "{:,.0f}".format
    columns = {
        "SOT": _column("SOT", "first_ms", whole),
        "native, warm": _column("native", "first_ms", whole),
        "native, cold": lambda row: whole(row["cold_ready_ms"]),
        "compile": _column("compile", "first_ms", whole),
        "JAX": _column("JAX", "first_ms", whole),
    }
    return _table("First call, ms", rows, columns)


def _memory(rows):
    def more_at_rest(row):
        held = _figures(row, "engine_mb")
        return f"{held['native'] - held['eager']:.1f}"

    engines = "eager", "native", "torch"
    columns = {engine: _column(engine, "step_mb", "{:.1f}".format) for engine in engines}
    columns["native at rest, above eager"] = more_at_rest
    return _table("Peak memory, MB", rows, columns)


def _summary(rows):
    size, mode = rows[0]["size"], rows[0]["mode"]
    title = f"{_MODES[mode]} on {len(rows)} {_SIZES[size]}"
    try:
        eager, peers = list(map(_over_eager, rows)), list(map(_over_peers, rows))
    except KeyError:
        return f"{title}."
    return paragraph(
        f"{title}: {_STEPS[mode]} is {geometric_mean(eager):.1f} times as fast as in eager Paddle,"
        f" and {geometric_mean(peers):.1f} times as fast as in {_FASTEST_PEER[mode]}. These are"
        f" geometric means; the least gains are {min(eager):.1f} and {min(peers):.1f}."
    )


def section(rows, kept_caches=False):
    """Of workloads of one size and mode."""
    size, mode = rows[0]["size"], rows[0]["mode"]
    blocks = [_summary(rows), _steps(rows), _first_calls(rows)]
    if mode == "train":
        blocks.append(_memory(rows))
    if "peak_gflops" in rows[0]:
        versions = ", ".join(map(" ".join, rows[0]["versions"].items()))
        peak = max(row["peak_gflops"] for row in rows)
        blocks.append(f"The peak is {peak:.0f} GFLOP/s. The peers are {versions}.")
    command = f"./dev bench --size {size} --mode {mode}{' --keep-caches' * kept_caches}"
    return Section(f"{size}-{mode}", command, blocks)


def chart(results):
    """A bar for each engine's step. Each workload's slowest engine spans the width."""
    left, span, height = 210, 420, 13
    title = f"Step time, shorter is faster. {results['cpu']}, threads: {results['threads']}"
    shapes, y = [f'<text x="10" y="20" font-size="13">{html.escape(title)}</text>'], 36
    for row in results["rows"]:
        times = _figures(row, "step_ms")
        shapes.append(f'<text x="10" y="{y + 10}">{row["model"]}, {row["mode"]}</text>')
        for engine, ms in times.items():
            width = span * ms / max(times.values())
            shapes += [
                f'<text x="{left - 6}" y="{y + 10}" text-anchor="end">{engine}</text>',
                f'<rect x="{left}" y="{y}" width="{width:.1f}" height="{height - 2}"'
                f' fill="{COLOURS[engine]}"/>',
                f'<text x="{left + width + 5:.1f}" y="{y + 10}">{ms:.2f} ms</text>',
            ]
            y += height
        y += height
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + span + 90}" height="{y}"'
        ' font-family="sans-serif" font-size="11">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )
