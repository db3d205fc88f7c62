"""Compares captured and plain runs of random programs, and prints failures shrunk.

python -m tests.random_programs.run --count 500 --seed 0 [--no-tensors]
"""

import argparse
import os
import re
import sys

from tests.random_programs import generator, observe

os.environ.setdefault("SOTD_STRICT", "1")
os.environ.setdefault("SOTD_BACKEND", "replay")

import sotd


class Checker:
    def __init__(self, tensors):
        self.tensors = tensors
        self.names = {"breakgraph": sotd.psdb.breakgraph}
        if tensors:
            import paddle

            self.names["paddle"] = paddle

    def fault(self, program, seed):
        """What went wrong, in words, or None."""
        source = str(program)
        expected = observe.observe(source, seed, lambda plain: plain, **self.names)
        sotd.reset()
        actual = observe.observe(source, seed, sotd.to_static, **self.names)
        if found := observe.difference(expected, actual):
            return found
        stats = sotd.stats()
        # Every program opens with an op, so this holds even if the rest cannot be captured.
        if self.tensors and stats.captured_ops < observe.CALLS:
            return f"too few ops were captured: {stats}"
        if stats.translations + stats.remote_hits == 0:
            return f"nothing was translated: {stats}"
        return None

    def report(self, program, seed, shrink):
        """The failure of one program, or None."""
        fault = self.fault(program, seed)
        if fault and shrink:
            raised = re.findall(r"but got .*'raised'\W+(\w+)", fault)

            def still_fails(smaller):
                try:
                    found = self.fault(smaller, seed)
                except SyntaxError:
                    return False
                return found and all(name in found for name in raised)

            program = generator.shrink(program, still_fails)
            return f"seed {seed}: {self.fault(program, seed)}\n{generator.listing(program)}\n"
        return fault and f"seed {seed}: {fault}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--no-tensors", action="store_true", help="use floats, and no Paddle")
    parser.add_argument("--shrink", type=int, default=3, help="how many failures to shrink")
    parser.add_argument("--verbose", action="store_true", help="print each seed, to trace a crash")
    options = parser.parse_args()

    checker = Checker(tensors=not options.no_tensors)
    failures = 0
    for seed in range(options.seed, options.seed + options.count):
        if options.verbose:
            print("seed", seed, flush=True)
        program = generator.generate(seed, checker.tensors)
        if report := checker.report(program, seed, shrink=failures < options.shrink):
            failures += 1
            print(report, flush=True)
    print(f"{failures} of {options.count} programs failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
