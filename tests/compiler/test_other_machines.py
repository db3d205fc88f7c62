"""Kernels from Clang, and for CPUs that qemu emulates."""

import os
import subprocess
import sys

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest

from sotd.v1.plan_pb2 import Target
from tests.compiler.harness import ALL_VECTORS, Case, check, compile_graph, normal
from tests.support import graphs, needs

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="qemu stands for the others")

DRIVER = """
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
int main() {{
  void* kernels = dlopen("./kernels.so", RTLD_NOW);
  if (!kernels) return fputs(dlerror(), stderr), 1;
  const long bytes[] = {{{bytes}}}, inputs = {inputs}, outputs = {outputs};
  char* memory[sizeof bytes / 8];
  for (auto& each : memory) each = (char*)aligned_alloc(64, bytes[&each - memory] + 64);
  for (long i = 0; i < inputs; ++i) fread(memory[i], 1, bytes[i], stdin);
  const auto run = [&](const char* name, void* const* operands, long workspace) {{
    const auto kernel = (bool (*)(void* const*, char*, long, long))dlsym(kernels, name);
    if (!kernel(operands, (char*)aligned_alloc(64, workspace + 64), 0, 1)) abort();
  }};
  {tasks}
  for (long i = inputs; i < inputs + outputs; ++i) fwrite(memory[i], 1, bytes[i], stdout);
}}
"""


def mixture(x, w, ids):
    """It reaches most of the kernel library."""
    y = F.gelu(F.layer_norm(x, [19]) @ w)
    pooled = F.max_pool2d(y.reshape([1, 9, 4, 5]), 2).flatten(1)
    wide = (x.astype("float64").sin() @ w.astype("float64")).astype("float32")
    picked = F.softmax(y.index_select(ids // 2), -1).T.sort(0) + 1
    return pooled * 2, picked, (wide * (y > 0).astype("float32")).max(1), x[:, :3].logsumexp(1)


def operands(**options):
    return normal(9, 19, **options), normal(19, 20, **options), paddle.arange(0, 18, 3)


def driver_of(region, inputs, outputs):
    def call(kernel):
        places = [
            f"memory[{at.argument if at.HasField('argument') else len(sizes) - 1}] + {at.offset}"
            for at in kernel.operands
        ]
        words = ", ".join([*places, *(f"(void*){n}L" for n in (*kernel.numbers, *kernel.literals))])
        return (
            f'{{ void* x[] = {{{words}}}; run("{kernel.symbol}", x, {kernel.workspace_bytes}); }}'
        )

    sizes = [x.nbytes for x in (*inputs, *outputs)]
    sizes += [*region.saved_bytes, region.forward.scratch_bytes]
    tasks = "\n".join(call(task.kernel) for task in region.forward.tasks)
    counts = {"inputs": len(inputs), "outputs": len(outputs)}
    return DRIVER.format(bytes=", ".join(map(str, sizes)), tasks=tasks, **counts)


def test_kernels_for_arm(tmp_path):
    compiler = needs.program("aarch64-linux-gnu-g++", package="g++-aarch64-linux-gnu")
    qemu = needs.program("qemu-aarch64", package="qemu-user")
    traced = graphs.trace(mixture, *operands(needs_gradient=False))
    compiled = compile_graph(traced.graph, Target(machine="aarch64"), compiler=compiler)
    (region,) = compiled.regions
    inputs = [traced.inputs[each.slot].numpy() for each in region.inputs]
    by_slot = dict(zip(compiled.plan.outputs, traced.outputs, strict=True))
    outputs = [by_slot[each.slot].numpy() for each in region.outputs]
    (tmp_path / "kernels.so").write_bytes(compiled.plan.shared_object)
    (tmp_path / "driver.cc").write_text(driver_of(region, inputs, outputs))
    subprocess.run(
        [compiler, "-w", "driver.cc", "-Wl,--no-as-needed", "-lm", "-odriver"],
        cwd=tmp_path,
        check=True,
    )
    command, given = [qemu, "-L", "/usr/aarch64-linux-gnu", "driver"], b"".join(map(bytes, inputs))
    done = subprocess.run(command, input=given, cwd=tmp_path, stdout=subprocess.PIPE, check=True)
    want = np.concatenate([each.ravel() for each in outputs])
    np.testing.assert_allclose(np.frombuffer(done.stdout, "float32"), want, 1e-4, 1e-5)


def test_a_daemon_builds_for_the_workers_machine(fresh_home):
    needs.program("aarch64-linux-gnu-g++", package="g++-aarch64-linux-gnu")
    source = """
        import paddle, sotd
        from sotd._backends import host, plans

        host.target().machine, host.target().vectors = "aarch64", 0
        plans.upgrade = lambda graph, plan, must_win: print(plan.shared_object[18])
        sotd.to_static(lambda x: x.tanh() * x, backend="native")(paddle.ones([9]))
    """
    assert fresh_home.run_worker(source, SOTD_WAIT=1).stdout == "183\n"  # EM_AARCH64


@pytest.mark.parametrize(("cpu", "bits"), [("Dhyana", 256), ("Haswell", 256), ("Nehalem", 128)])
def test_vectors_are_found_whoever_made_the_cpu(cpu, bits):
    qemu = needs.program("qemu-x86_64", package="qemu-user")
    source = "from sotd import _native; print(_native.vector_bits())"
    command = [qemu, "-cpu", cpu, sys.executable, "-c", source]
    assert int(subprocess.run(command, capture_output=True, check=True).stdout) == bits


@pytest.mark.parametrize("vectors", ALL_VECTORS)
def test_clang(vectors):
    clang = needs.program("clang++-14", package="clang-14")
    convolved = Case(
        "convolved", F.conv2d, normal(1, 16, 9, 9), normal(16, 16, 3, 3), tolerance=1e-4
    )
    mixed = Case("mixture", mixture, *operands(), tolerance=1e-4)
    check(mixed, convolved, vectors=vectors, compiler=clang)


def test_a_daemon_with_clang(fresh_home):
    source = "import sotd; from sotd.cli.samples import *; assert not difference(transformer)"
    variables = {"SOTD_COMPILER": needs.program("clang++-14", package="clang-14"), "SOTD_WAIT": 1}
    fresh_home.run_worker(f"{source}; assert sotd.stats().native_ops", **variables)
