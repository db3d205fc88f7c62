"""Times the jobs of tests/jobs/science.py in eager Paddle, under sotd, in PyTorch and in JAX."""

import contextlib
from pathlib import Path
from statistics import geometric_mean

from tests.benchmarks import figures
from tests.benchmarks.figures import Section, number, paragraph, table
from tests.benchmarks.processes import Process, cold_caches
from tests.benchmarks.side_by_side import python_of, take_turns

JOBS = "poisson", "poisson_float64", "poisson_outside", "beam", "gradient_penalty"
ENGINES = "eager", "sotd", "torch", "JAX"
TURNS = 11


def measure(job, options):
    """Each engine's median step, and its report."""
    with cold_caches(), contextlib.ExitStack() as stack:
        processes = {}
        for engine in ENGINES:
            python = python_of(engine, options)
            processes[engine] = Process(python, engine, job, threads=1, script="science_ports.py")
            stack.callback(processes[engine].close)
        steps = take_turns(processes, TURNS)
        return {name: {"step_ms": steps[name], **each.report} for name, each in processes.items()}


def section(rows):
    def gain(peer, key="step_ms"):
        return geometric_mean(row[peer][key] / row["sotd"][key] for row in rows.values())

    def cells(job, row):
        steps = (number(row[engine]["step_ms"]) for engine in ENGINES)
        return f"`{job}`", *steps, *(f"{row[each]['ready_ms']:,.0f}" for each in ("sotd", "JAX"))

    summary = paragraph(
        f"Training on {len(rows)} jobs with higher derivatives: a step is {gain('eager'):.1f} times"
        f" as fast as in eager Paddle, {gain('torch'):.1f} times as fast as in PyTorch, and"
        f" {gain('JAX'):.1f} times as fast as in JAX. On an empty cache, JAX takes"
        f" {gain('JAX', 'ready_ms'):.1f} times as long to be ready. These are geometric means."
    )
    header = "Step, ms", *ENGINES, "sotd ready, ms", "JAX ready, ms"
    reports = next(iter(rows.values())).values()
    versions = ", ".join(" ".join(pair) for each in reports for pair in each["versions"].items())
    blocks = [summary, table(header, map(cells, rows, rows.values())), f"The peers are {versions}."]
    return Section("science", "./dev bench science", blocks)


def main():
    parser = figures.argument_parser(__doc__)
    parser.add_argument("-k", default="", metavar="SUBSTRING", help="select jobs by name")
    parser.add_argument(
        "--peers", type=Path, default=figures.ROOT, help="the folder of .venv-torch and .venv-jax"
    )
    options = parser.parse_args()
    jobs = [job for job in JOBS if options.k in job]
    if not jobs or (options.write and options.k):
        parser.error(f"choose some of {JOBS}, and all of them for --write")
    figures.publish(section({job: measure(job, options) for job in jobs}), options.write)


if __name__ == "__main__":
    main()
