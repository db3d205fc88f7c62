"""Spells a program from `paddle.jit.load` as a Python function of Paddle's native ops.

Nothing from the program reaches the source unless it is a literal, or the name of an op that
Paddle's header declares.
"""

from __future__ import annotations

import functools
import itertools
import math
import re
from pathlib import Path
from typing import Any

import paddle
from paddle.autograd.backward_utils import ValueDict

_NO_VALUE = 1.77113e27  # Paddle's AST mode returns this for None, and the caller drops it.
_CONSTANTS = ("pd_op.full", "pd_op.full_int_array")
# The header's parameters that an op's binding for Python lacks, since the others imply them.
IMPLIED = {
    "argmax": "flatten",
    "argmin": "flatten",
    "expand_as": "target_shape",
    "logsumexp": "reduce_all",
}
_KEEP_VALUES = {"pd_op.assign_value_", "pd_op.batch_norm_", "pd_op.share_data_"}
_GIVEN = ("pd_op.data", "builtin.parameter")
_OUTPUTS = ("builtin.shadow_output", "builtin.set_parameter")


class UnspelledError(Exception):
    """The program must stay on Paddle's executor, for this reason."""


def source_of(layer: Any, holder: Any) -> str:
    """Of `body(layer, *inputs)`, which gives a list."""
    weights = {}
    for name, saved_name in holder._suffix_varname_dict.items():
        key = layer._persistable_var_name_dict[saved_name]
        weights[name] = f"layer.{'_buffers' if key in layer._buffers else '_parameters'}[{key!r}]"
    speller = _Speller(weights)
    inputs = [speller.name(value) for value in holder.input_vars]
    for op in holder.infer_program.global_block().ops:
        speller.add(op)
    for value in holder.output_vars:
        if value.get_defining_op().name() in _GIVEN:
            raise UnspelledError("returns an input or a weight")
    outputs = ", ".join(map(speller.tensor, holder.output_vars))
    lines = f"def body(layer, {', '.join(inputs)}):", *speller.lines, f"return [{outputs}]"
    return "\n    ".join(lines)


def is_plain_to_train(holder: Any) -> bool:
    """Not so with control flow, nor if the executor's backward reads an overwritten value."""
    ops = holder.infer_program.global_block().ops
    overwrites = any(name.endswith("_") for name in {op.name() for op in ops} - _KEEP_VALUES)
    return not overwrites and not any(op.num_regions() for op in ops)


class _Speller:
    def __init__(self, weights: dict[str, str]) -> None:
        self.lines: list[str] = []
        self._weights = weights
        self._names: Any = ValueDict()
        self._numbers = itertools.count()
        self._constants: list[Any] = []  # Those that were made so far, in this block or around it.

    def name(self, value: Any) -> str:
        name = self._names[value] = f"v{next(self._numbers)}"
        return name

    def tensor(self, value: Any) -> str:
        if value not in self._names:
            op = value.get_defining_op()
            self._constants.append(value)
            if not _is_constant(value):
                raise UnspelledError(f"uses a workspace of {op.name()}")
            self._call(op)  # Most constants serve only as attributes, and are never made.
        return str(self._names[value])

    def add(self, op: Any) -> None:
        match op.name():
            case "pd_op.data":
                pass
            case name if name in _CONSTANTS or name in _OUTPUTS:
                return
            case "builtin.parameter":
                self._assign(op.results(), self._weights[op.attrs()["parameter_name"]])
            case "builtin.combine":
                self._assign(op.results(), f"[{', '.join(map(self.tensor, op.operands_source()))}]")
            case "builtin.split":
                pieces = self.tensor(op.operand_source(0))
                self.lines.append(f"[{', '.join(map(self.name, op.results()))}] = {pieces}")
            case "builtin.slice":
                index = int(op.attrs()["index"])
                self._assign(op.results(), f"{self.tensor(op.operand_source(0))}[{index}]")
            case "pd_op.share_data_":
                self._assign(op.results(), f"{self.tensor(op.operand_source(0))}.detach()")
            case "pd_op.full_with_tensor" if _is_constant(op.operand_source(0)):
                value, shape = (self._operand(x, is_tensor=False) for x in op.operands_source())
                dtype = _literal(op.attrs()["dtype"])
                self._assign(op.results(), f"ops.full({shape}, {value}, {dtype}, CPU)")
            case "pd_op.assign_value_":
                self._assign(op.results(), _tensor_of(op.attrs(), "values"))
            case "pd_op.if":
                results, branches = list(map(self.name, op.results())), op.as_if_op()
                self._block(
                    f"if {self.tensor(op.operand_source(0))}", branches.true_block(), results
                )
                self._block("else", branches.false_block(), results)
            case "pd_op.while":
                body = op.as_while_op().body()
                carried = [f"goes_on{next(self._numbers)}", *map(self.name, body.args())]
                self._set(carried, op.operands_source())
                self._block(f"while {carried[0]}", body, carried)
                for result, name in zip(op.results(), carried[1:], strict=True):
                    self._names[result] = name
            case _:
                self._call(op)
        self._stop_gradients(op)

    def _block(self, head: str, block: Any, results: list[str]) -> None:
        self.lines.append(f"{head}:")
        first, made = len(self.lines), len(self._constants)
        yielded = []
        for op in block.ops:
            if op.name() == "cf.yield":
                yielded = op.operands_source()
            else:
                self.add(op)
        self._set(results, yielded)
        self.lines[first:] = [f"    {line}" for line in self.lines[first:]]
        while len(self._constants) > made:  # Later code cannot count on the block having run.
            self._names.pop(self._constants.pop())

    def _set(self, names: list[str], values: list[Any]) -> None:
        self.lines.append(f"[{', '.join(names)}] = [{', '.join(map(self.tensor, values))}]")

    def _assign(self, results: list[Any], expression: str) -> None:
        self.lines.append(f"{', '.join(map(self.name, results))} = {expression}")

    def _call(self, op: Any) -> None:
        attributes = op.attrs()
        if op.name() == "pd_op.full_int_array":
            shape = [len(attributes["value"])]
            return self._assign(op.results(), _tensor_of({**attributes, "shape": shape}, "value"))
        if op.name() == "pd_op.full" and math.isclose(attributes["value"], _NO_VALUE, rel_tol=1e-6):
            raise UnspelledError("may return nothing")
        name = op.name().removeprefix("pd_op.")
        if name.endswith("_") and _has_plain_form(op):
            name = name[:-1]
        if name.endswith("_") or name not in _declarations() or not hasattr(paddle._C_ops, name):
            raise UnspelledError(f"has {op.name()}")
        operands = dict(zip(op.get_input_names(), op.operands_source(), strict=True))
        arguments = []
        if name.endswith("_norm"):
            self._thaw([x for x in operands.values() if x.initialized() and not x.stop_gradient])
        for kind, parameter in parameters_of(name):
            if parameter == IMPLIED.get(name):
                continue
            if parameter == "axis" and IMPLIED.get(name) == "flatten" and attributes["flatten"]:
                arguments.append("None")
            elif parameter in operands:
                arguments.append(self._operand(operands[parameter], is_tensor="Tensor" in kind))
            elif parameter in attributes:
                arguments.append(_literal(attributes[parameter]))
            else:
                raise UnspelledError(f"has {op.name()} without its {parameter}")
        are_workspaces = op.get_output_intermediate_status()
        results = [x for x, hides in zip(op.results(), are_workspaces, strict=True) if not hides]
        return self._assign(results, f"ops.{name}({', '.join(arguments)})")

    def _thaw(self, operands: list[Any]) -> None:
        """The executor works out all their gradients, and a norm's differ if it leaves one out."""
        if operands:
            names = ", ".join(map(self.tensor, operands))
            self.lines.append(f"[{names}] = thawed([{names}])")

    def _operand(self, value: Any, is_tensor: bool) -> str:
        if not value.initialized():
            return "None"
        if is_tensor or not _is_constant(value):
            return self.tensor(value)
        op = value.get_defining_op()
        number, dtype = op.attrs()["value"], op.attrs()["dtype"].name
        if op.name() == "pd_op.full" and not dtype.startswith("FLOAT"):
            number = bool(number) if dtype == "BOOL" else int(number)
        return _literal(number)

    def _stop_gradients(self, op: Any) -> None:
        """Where the program stops a gradient that the plain op would pass."""
        if op.num_operands() and all(
            x.stop_gradient for x in op.operands_source() if x.initialized()
        ):
            return
        for result in op.results():
            is_tensor = result in self._names and result.is_dense_tensor_type()
            if is_tensor and result.stop_gradient and "INT" not in result.dtype.name:
                self.lines.append(f"{self._names[result]} = stopped({self._names[result]})")


def _is_constant(value: Any) -> bool:
    maker = value.get_defining_op()  # None for what a loop carries.
    return maker is not None and maker.name() in _CONSTANTS


def _has_plain_form(op: Any) -> bool:
    """Whether nothing can tell that an op works in place."""
    if op.name() in ("pd_op.batch_norm_", "pd_op.rnn_"):  # The plain ones write the same.
        return True
    if not op.num_operands() or op.num_results() != 1:
        return False
    target = op.operand_source(0)
    maker = target.get_defining_op()
    # A loop would see its own write in the next turn, and a branch may hand on another's tensor.
    if maker is None or maker.num_regions() or maker.get_parent_block() != op.get_parent_block():
        return False
    is_own = maker.name().startswith("pd_op.") and maker.name() not in _GIVEN
    return (
        is_own
        and target.has_one_use()
        and (not maker.name().endswith("_") or _has_plain_form(maker))
    )


def _tensor_of(attributes: dict[str, Any], key: str) -> str:
    values, dtype, shape = (_literal(attributes[name]) for name in (key, "dtype", "shape"))
    return f"ops.reshape(to_tensor({values}, {dtype}), {shape})"


def _literal(value: Any) -> str:
    core = paddle.base.core
    if type(value) is list:
        return f"[{', '.join(map(_literal, value))}]"
    if type(value) is float and not math.isfinite(value):
        return f"float({str(value)!r})"
    if type(value) in (bool, int, float, str):
        return repr(value)
    if isinstance(value, core.DataType):
        return f"DataType.{value.name}"
    if isinstance(value, core.Place):
        return "CPU"
    raise UnspelledError(f"has an attribute of type {type(value).__name__}")


@functools.cache
def _declarations() -> dict[str, str]:
    """The parameters of each op. Only this header has their order: an op holds them by name."""
    header = Path(paddle.sysconfig.get_include(), "paddle/phi/api/include/api.h")
    return dict(re.findall(r"^PADDLE_API [^(]* (\w+)\((.*)\);$", header.read_text(), re.MULTILINE))


def parameters_of(name: str) -> list[tuple[str, str]]:
    """The type and name of each."""
    text = re.sub(
        r'"[^"]*"|\{[^}]*\}|, paddle::optional<[^=]*predefined_out.*', "", _declarations()[name]
    )
    return re.findall(r"([^,=]+) (\w+)(?: =[^,]*)?(?:,|$)", text)
