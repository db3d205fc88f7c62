"""Tells which of Paddle's leaves can enter a graph: python -m tests.sir.survey

The examples in Paddle's docstrings supply real calls, and the oracle checks what the builder says
of each. An op that no example calls is judged by what Paddle declares of it.
"""

import collections
import contextlib
import inspect
import io
import re
import sys
import tempfile
import textwrap
import warnings

import paddle
import pytest
from paddle.base import core

from sotd._answers import inference
from tests.sir import oracle
from tests.support import graphs

MODULES = (
    *(paddle, paddle.Tensor, paddle.linalg, paddle.fft, paddle.signal, paddle.geometric),
    *(paddle.nn, paddle.nn.functional, paddle.vision.ops, paddle.optimizer),
)
# Examples that need more than tensors on the CPU, or that change a mode for good.
UNFIT = re.compile(
    r"REQUIRES|SKIP|static|distributed|fleet|http|datasets|DataLoader|Model\(|summary|flops|jit|"
    r"save|load|open\(|_file|cv2|PIL|set_default|set_flags|set_device|cuda|gpu|signal_h|Lazy|"
    r"set_grad_enabled|printoptions|sparse"
)
ENTERS = "enters"
# The oracle's builder learns no sizes, so it refuses with these where a simulation goes on.
SIZED_BY_DATA = "the shape of its result", "a tensor gives the size"


class Surveyor(oracle.Oracle):
    """Goes on after a refusal, with a new graph."""

    def __init__(self, verdicts):
        super().__init__()
        self.verdicts = verdicts

    def on_leaf(self, callee, run, args, kwargs):
        operands = graphs.tensors_in([args, kwargs])
        is_plain = all(x.is_dense() and (x._is_initialized() or 0 in x.shape) for x in operands)
        name = callee.removeprefix("ops.").removeprefix("eager_ops.")
        # What ran in between, such as a backward pass, may have changed the tensors seen so far.
        self.__init__(self.verdicts)
        if not is_plain or not _is_encodable([args, list(kwargs.values())]):
            return run()
        try:
            result = self._check(callee, run, args, kwargs)
        except graphs.RefusedError as refusal:
            self.verdicts[name].add(str(refusal).split(": ")[-1])
            return run()
        self.verdicts[name].add(ENTERS)
        return result


def _is_encodable(value):
    if isinstance(value, list | tuple):
        return all(map(_is_encodable, value))
    return not type(value).__module__.startswith("numpy") and not isinstance(value, range)


def examples(modules):
    members = (getattr(module, name, None) for module in modules for name in dir(module))
    texts = {inspect.getdoc(member) or "" for member in members if callable(member)}
    for text in sorted(texts):
        source = "\n".join(re.findall(r"^\s*(?:>>>|\.\.\.) (.*)$", text, re.MULTILINE))
        if source and not UNFIT.search(source):
            yield textwrap.dedent(source)


@contextlib.contextmanager
def _in_scratch_folder():
    """Some examples write files."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield


def run_examples(modules):
    """Returns what became of each leaf's calls, and the builder's false claims."""
    verdicts, failures = collections.defaultdict(set), []
    quiet = contextlib.redirect_stdout(io.StringIO())
    with graphs.intercepting(), quiet, warnings.catch_warnings(), _in_scratch_folder():
        warnings.simplefilter("ignore")
        for source in examples(modules):
            try:
                with paddle.enable_grad(), Surveyor(verdicts).recording():
                    exec(source, {"paddle": paddle})
            except AssertionError as error:
                failures.append(f"{error}\n{source}")
            except Exception:  # Some examples are out of date.
                continue
    return verdicts, failures


def judge(name, verdicts, ruled, kernels):
    if name in ruled:
        return "enters by a rule"
    if ENTERS in verdicts[name]:
        return "enters by inference"
    if verdicts[name]:
        return f"refused: {min(verdicts[name])}"
    if re.search(r"_grad_?$", name):
        return "not for programs: the backward of another op"
    try:
        graphs.check_inferable(inference.declaration_of(core, name))
    except graphs.RefusedError as reason:
        return f"refused: {str(reason).partition(': ')[2]}"
    if not any("cpu" in kernel.lower() for kernel in kernels.get(name.removesuffix("_"), ())):
        return "left to inference: no CPU kernel to test it with"
    return "left to inference: no example calls it"


def main():
    verdicts, failures = run_examples(MODULES)
    ruled, kernels = graphs.leaves_with_rules(), core._get_registered_phi_kernels()
    groups = collections.defaultdict(list)
    for name in paddle._C_ops.__all__:
        if inspect.isbuiltin(getattr(paddle._C_ops, name)) and not name.startswith(
            ("_", "get_core")
        ):
            groups[judge(name, verdicts, ruled, kernels)].append(name)
    for verdict, names in sorted(groups.items()):
        print(f"{len(names):4} {verdict}\n{textwrap.fill(' '.join(names), 100)}\n")
    print(*failures, sep="\n\n")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
