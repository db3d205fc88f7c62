import subprocess

import pytest

from tests.random_programs import generator
from tests.support import pythons, workers


def run(version, *options):
    """Each Python gets other programs."""
    command = [workers.require(version), "-X", "faulthandler", "-m", "tests.random_programs.run"]
    command += [f"--seed={1000 * pythons.VERSIONS.index(version)}", *options]
    done = subprocess.run(command, cwd=pythons.ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("version", workers.WITH_PADDLE)
def test_programs_with_tensors(version):
    run(version, f"--count={40 if version == workers.OWN_VERSION else 10}")


@pytest.mark.parametrize("version", pythons.VERSIONS)
def test_programs_without_tensors(version):
    run(version, "--count=40", "--no-tensors")


def test_a_seed_fixes_its_program():
    assert generator.generate(7) == generator.generate(7) != generator.generate(8)


def test_shrinking_keeps_only_the_fault():
    def has_fault(program):
        return "o.bump(" in generator.listing(program).partition("\ndef ")[0]

    programs = filter(has_fault, map(generator.generate, range(100)))
    longest = max(programs, key=lambda program: len(str(program)))
    shrunk = generator.shrink(longest, has_fault)
    assert has_fault(shrunk)
    assert generator.listing(shrunk).count("\n") < 12 < generator.listing(longest).count("\n")
