"""The results of side_by_side.py, as text and as a chart."""

import html
import itertools
from statistics import geometric_mean

COLOURS = {
    "eager": "#bbbbbb",
    "SOT": "#888888",
    "replay": "#88ccee",
    "native": "#0077bb",
    "torch": "#eecc66",
    "compile": "#ee7733",
}


def _figures(row, key):
    return {engine: figures[key] for engine, figures in row["engines"].items()}


def steps(row):
    """With how many times faster `native` is than Paddle, and than the faster PyTorch."""
    times = _figures(row, "step_ms")
    peers = {"x Paddle": ["eager"], "x PyTorch": ["torch", "compile"]}
    ratios = {
        title: min(known) / times["native"]
        for title, engines in peers.items()
        if "native" in times and (known := [times[name] for name in engines if name in times])
    }
    return times | ratios


def _first_calls(row):
    cold = {"cold": "cold_first_ms", "cold ready": "cold_ready_ms"}
    return _figures(row, "first_ms") | {
        title: row[key] for title, key in cold.items() if key in row
    }


def _table(title, rows, cells_of, digits):
    lines = ["", title, f"{'':20}" + "".join(f"{name:>11}" for name in cells_of(rows[0]))]
    for (mode, _), group in itertools.groupby(rows, lambda row: (row["mode"], row["is_full_size"])):
        cells = {row["model"]: list(cells_of(row).values()) for row in group}
        columns = list(zip(*cells.values(), strict=True))
        if len(cells) > 1 and min(map(min, columns)) > 0:
            cells["geomean"] = list(map(geometric_mean, columns))
        for name, values in cells.items():
            lines.append(f"{mode:6}{name:14}" + "".join(f"{x:11.{digits}f}" for x in values))
    return lines


def tables(results):
    rows = results["rows"]
    lines = [f"{results['cpu']}, threads: {results['threads']}"]
    lines += _table(f"Step in ms, the median of {results['steps']}", rows, steps, 2)
    title = "First call in ms; replay and native on a warm daemon, then native on a cold one"
    lines += _table(title, rows, _first_calls, 0)
    title = "Peak memory of a step in MB, above the process at rest"
    lines += _table(title, rows, lambda row: _figures(row, "step_mb"), 1)
    title = "Memory at rest in MB, above that with the model just built"
    lines += _table(title, rows, lambda row: _figures(row, "engine_mb"), 1)
    if peak := max(row.get("peak_gflops", 0) for row in rows):

        def shares(row):
            times = _figures(row, "step_ms")
            return {name: row["flops"] / ms / peak / 1e4 for name, ms in times.items()}

        lines += _table(f"Percent of the measured peak, {peak:.0f} GFLOP/s", rows, shares, 1)
    return "\n".join(lines)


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
