"""A backward inside the graph, through each op at the edges of its arguments."""

import os

import numpy as np
import pytest

from sotd import _leaves
from tests.compiler.harness import check, tensor
from tests.compiler.lowerings import edges
from tests.compiler.lowerings.calls import Call
from tests.support import graphs

# The leaves of every call are checked, and one call in this many is compiled.
STRIDE = int(os.environ.get("SOTD_TEST_EXPANSIONS", "8"))


class DifferentiatedCall(Call):
    """It gives the gradients of its first result, for the leaves that eager reaches."""

    def __init__(self, source):
        super().__init__(source)
        self.forward, self.function = self.function, self.differentiate
        self.reached, self.seed = [], None

    def is_expanded(self):
        try:
            [root, *_] = graphs.tensors_in(self.forward())
            self.seed = tensor(np.cos(np.arange(root.size)).reshape(root.shape), False)
            root.backward(self.seed)
        except Exception:
            return False
        self.reached = [x for x in self.leaves if x.grad is not None]
        self.clear()
        try:
            with graphs.Recorder().recording():
                self.differentiate()
        except graphs.RefusedError as refusal:
            assert "other leaves" not in str(refusal) or not self.reached, self.name
            return False
        finally:
            self.clear()
        return True

    def differentiate(self):
        [root, *_] = graphs.tensors_in(self.forward())
        return _leaves.backward(root, self.seed, False, self.reached, [None] * len(self.reached))

    def clear(self):
        for x in self.leaves:
            x.clear_gradient(False)

    def observe(self, outputs):
        self.clear()
        return {f"gradient {i}": gradient.numpy() for i, gradient in enumerate(outputs)}


@pytest.mark.filterwarnings("error:sotd")
def test_a_backward_reaches_the_leaves_that_eager_does():
    sources = [source for family in edges.FAMILIES.values() for source in family]
    with graphs.intercepting():
        calls = [call for call in map(DifferentiatedCall, sources) if call.is_expanded()]
    assert len(calls) > len(sources) / 4
    compiled = check(*calls[::STRIDE])
    assert compiled.callees.count("sotd._leaves.backward") < len(calls[::STRIDE]) / 4
