"""Cases whose tensors are written between forward and backward, and differentiated twice."""

import numpy as np
import paddle

from tests.compiler.harness import Case
from tests.support import graphs


def other_values(values):
    """Others that are as valid: probabilities stay such, and so do indices below three."""
    if values.dtype == bool:
        return ~values
    if values.dtype.kind == "i":
        return (values + 1) % 3
    if ((values > 0) & (values < 1)).all():
        return (0.9 - values * 0.8).astype(values.dtype)
    return (np.roll(values, 1) * 0.75 - 0.25).astype(values.dtype)


def set_value(x, values):
    x.set_value(np.asarray(values))


def copy_into(x, values):
    x.detach().copy_(paddle.to_tensor(values), True)


def optimizer_step(x, values):
    if x.dtype != paddle.float32:
        return set_value(x, values)
    step = paddle.to_tensor(np.asarray(x.numpy() - values))
    paddle._C_ops.sgd_(x.detach(), paddle.ones([1]), step, None, False)


def write_in_place(x, values):
    paddle._C_ops.add_(paddle._C_ops.scale_(x.detach(), 0, 0, True), paddle.to_tensor(values))


# These leave no sign for autograd.
SILENT_WRITES = set_value, copy_into, optimizer_step


def weights_for(y):
    values = np.cos(np.arange(y.size, dtype="float32") + 1).reshape(y.shape)
    return paddle.to_tensor(values, y.dtype, stop_gradient=False)


# Eager's higher rule of a concat fails for a constant part that is not bare. Ours need not.
CONSTANT_PART = b"a constant part"


def attempt(function, *arguments):
    """The tensors that it returns by their position, or the type of its error."""
    try:
        with paddle.enable_grad():  # Some of eager's errors leave it off.
            return {i: x.numpy() for i, x in enumerate(function(*arguments)) if x is not None}
    except (RuntimeError, ValueError, OSError, SystemError) as error:
        kind = (
            CONSTANT_PART if "empty GradSlotMeta" in str(error) else type(error).__name__.encode()
        )
        return {"error": np.frombuffer(kind, "uint8")}


def first_order(y, sources):
    return paddle.grad(y, sources, weights_for(y), retain_graph=True, allow_unused=True)


def second_order(y, sources, pick=list):
    """`pick` chooses what the second derivative is by, given the sources, the weights and `y`."""
    weights = weights_for(y)
    slopes = paddle.grad(y, sources, weights, create_graph=True, allow_unused=True)
    terms = [(slope * weights_for(slope).detach()).sum() for slope in slopes if slope is not None]
    if not terms:
        return slopes
    ends = [*sources, weights, *[y] * all(y is not source for source in sources)]
    return [*slopes, *paddle.grad(sum(terms), pick(ends), retain_graph=True, allow_unused=True)]


class WrittenCase(Case):
    """`choose(tensors)` yields lists of (write, tensor), each of which is tried and then undone.

    A write in place cannot be undone, so it must come last. Eager may then refuse a gradient that
    compiled code can still give, as it was before the write.
    """

    def __init__(self, name, function, *arguments, choose, **options):
        super().__init__(name, function, *arguments, **options)
        self.choose = choose
        self.second_derivative_count = 0

    def observe(self, outputs):
        seen = super().observe(outputs)
        inputs = [*graphs.tensors_in(self.arguments), *self.leaves]
        sources = [x for x in inputs if not x.stop_gradient]
        ends = {
            i: y for i, y in enumerate(outputs) if not y.stop_gradient and y.is_floating_point()
        }
        tensors = [x for x in (*inputs, *outputs) if x.is_contiguous()]
        saved = [(x, x.numpy()) for x in tensors]
        for trial, writes in enumerate([[], *self.choose(tensors)] if sources else []):
            for write, x in writes:
                write(x, other_values(x.numpy()))
            is_in_place = any(write is write_in_place for write, _ in writes)
            title = "in place" if is_in_place else f"writes {trial}"
            for i, y in ends.items():
                for order in [first_order] * bool(writes) + [second_order] * (not is_in_place):
                    found = attempt(order, y, sources)
                    self.second_derivative_count += order is second_order and len(found) > 1
                    seen |= {(title, order.__name__, i, j): value for j, value in found.items()}
            for x, values in saved:
                copy_into(x, values)
        return seen

    def differences(self, want, got):
        errors = [key for key in want.keys() - got.keys() if key[-1] == "error"]
        unknown = {key[:-1] for key in errors if want[key].tobytes() == CONSTANT_PART}
        want, got = ({k: v for k, v in x.items() if k[:-1] not in unknown} for x in (want, got))
        for key in [key for key in want if key[0] == "in place" and key[3] == "error"]:
            if key not in got:
                del want[key]
                for ours in [each for each in got if each[:3] == key[:3]]:
                    want[ours] = want[f"gradient of output {ours[2]} by input {ours[3]}"]
        want, got = ({str(key): value for key, value in each.items()} for each in (want, got))
        return super().differences(want, got)
