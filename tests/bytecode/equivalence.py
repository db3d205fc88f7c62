"""Judges whether two code objects do the same, using only the running interpreter's own tables.

Both are rewritten into a plainer form, and then walked side by side from their entries.
"""

import dis
import functools
import sys
from types import CodeType

_VERSION = sys.version_info[:2]
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_INDEXED = frozenset(dis.hasconst + (dis.hasfree if _VERSION == (3, 10) else []))
_ENDS = {"RETURN_VALUE", "RAISE_VARARGS", "RERAISE", "JUMP", "JUMP_NO_INTERRUPT"}
_TESTS_TRUTH = {"POP_JUMP_IF_FALSE", "POP_JUMP_IF_TRUE", "UNARY_NOT"}
# These cannot raise, and take their place in the source from the instruction that they serve.
_SERVANTS = {"END_FOR", "KW_NAMES", "MAKE_FUNCTION", "PRECALL", "PUSH_NULL", "RETURN_GENERATOR"}
_SERVED = {"CALL_FUNCTION_KW", "CALL_KW", "MAKE_FUNCTION"}
_FIELDS = (
    *("co_name", "co_qualname", "co_filename", "co_firstlineno", "co_flags", "co_argcount"),
    *("co_posonlyargcount", "co_kwonlyargcount", "co_varnames", "co_freevars"),
)


def _constant(value):
    if isinstance(value, CodeType):
        return "code", value.co_name, value.co_firstlineno
    if isinstance(value, tuple):
        return tuple(map(_constant, value))
    if isinstance(value, frozenset):
        return frozenset(map(_constant, value))
    return hex(value) if type(value) is int else repr(value)


def _load(value):
    return "LOAD_CONST", _constant(value)


def _resolved_steps(code, number, arg):
    """For an argument that indexes a table which reassembly may reorder."""
    name = dis.opname[number]
    if number in dis.hasfree:
        cells = code.co_cellvars + code.co_freevars
        return [(name, (cells[arg], arg < len(code.co_cellvars)))]
    if name == "RETURN_CONST":
        return [_load(code.co_consts[arg]), ("RETURN_VALUE", None)]
    return [(name, _constant(code.co_consts[arg]))]


@functools.cache
def _plain_steps(name, arg):
    """The steps, each a name and an operand, that one instruction stands for."""
    match name:
        case "LOAD_SMALL_INT":
            return [_load(arg)]
        case "LOAD_ASSERTION_ERROR":
            return [_load(AssertionError)]
        case "LOAD_COMMON_CONSTANT":
            return [_load(dis._common_constants[arg])]
        case "LOAD_FAST_CHECK" | "LOAD_FAST_BORROW":
            return [("LOAD_FAST", arg)]
        case "LOAD_FAST_LOAD_FAST" | "LOAD_FAST_BORROW_LOAD_FAST_BORROW":
            return [("LOAD_FAST", arg >> 4), ("LOAD_FAST", arg & 15)]
        case "STORE_FAST_LOAD_FAST" | "STORE_FAST_STORE_FAST":
            return [("STORE_FAST", arg >> 4), (name.removeprefix("STORE_FAST_"), arg & 15)]
        case "LOAD_CLOSURE" if _VERSION > (3, 10):
            return [("LOAD_FAST", arg)]
        case "LOAD_GLOBAL" if _VERSION > (3, 10) and arg & 1:
            steps = [("PUSH_NULL", None), (name, arg - 1)]
            return steps if _VERSION < (3, 13) else steps[::-1]
        case "COMPARE_OP" if _VERSION >= (3, 13) and arg & 16:
            return [(name, arg - 16), ("TO_BOOL", None)]
        case "BINARY_SLICE":
            load = ("BINARY_OP", 26) if _VERSION >= (3, 14) else ("BINARY_SUBSCR", None)
            return [("BUILD_SLICE", 2), load]
        case "STORE_SLICE":
            return [("BUILD_SLICE", 2), ("STORE_SUBSCR", None)]
        case "JUMP_IF_FALSE_OR_POP" | "JUMP_IF_TRUE_OR_POP":
            copy = ("COPY", 1) if _VERSION > (3, 10) else ("DUP_TOP", None)
            return [copy, ("POP_" + name.removesuffix("_OR_POP"), None), ("POP_TOP", None)]
        case "DUP_TOP_TWO":
            return [("COPY", 2), ("COPY", 2)]
        case "POP_ITER":
            return [("POP_TOP", None)]
        case "NOT_TAKEN":
            return []
    return [(name, arg)]


def _jump_name(name):
    if name in ("JUMP_ABSOLUTE", "JUMP_FORWARD", "JUMP_BACKWARD"):
        return "JUMP"
    if name == "JUMP_BACKWARD_NO_INTERRUPT":
        return "JUMP_NO_INTERRUPT"
    return name.replace("_FORWARD", "").replace("_BACKWARD", "")


class _Listing:
    """A code object as steps (name, operand, target offset, own offset)."""

    def __init__(self, code):
        self.steps = []
        self.index_at = {}
        instructions = [found[:1] + found[-2:] for found in dis._unpack_opargs(code.co_code)]
        ends = [offset for offset, _, _ in instructions[1:]] + [len(code.co_code)]
        for (offset, number, arg), end in zip(instructions, ends, strict=True):
            self.index_at[offset] = len(self.steps)
            if number != dis.EXTENDED_ARG:
                self._add(code, offset, end, number, arg)

        self.handlers = {}
        if _VERSION > (3, 10):
            self.positions = list(code.co_positions())
            for entry in dis._parse_exception_table(code):
                self.handlers.update(dict.fromkeys(range(entry.start, entry.end, 2), entry))
        else:
            self.positions = [n for start, end, n in code.co_lines() for _ in range(start, end, 2)]

    def _add(self, code, offset, end, number, arg):
        name, target = dis.opname[number], None
        if number in _JUMPS:
            sign = -1 if "BACKWARD" in name or name == "END_ASYNC_FOR" else 1
            target = 2 * arg if number in dis.hasjabs else end + sign * 2 * arg
            name, arg = _jump_name(name), None
        elif name == "POP_TOP" and code.co_code[offset - 2] == dis.opmap.get("DUP_TOP_TWO"):
            self.steps.pop()
            return
        steps = (
            _resolved_steps(code, number, arg) if number in _INDEXED else _plain_steps(name, arg)
        )
        for step, operand in steps:
            stays = target is None or step in ("COPY", "DUP_TOP", "POP_TOP")
            self.steps.append((step, operand, None if stays else target, offset))

    def settle(self, index):
        """Skips a TO_BOOL whose work the next step would do on other versions."""
        while self.steps[index][0] == "TO_BOOL" and self.steps[index + 1][0] in _TESTS_TRUTH:
            index += 1
        return index

    def serves(self, index):
        name = self.steps[index][0]
        if name == "LOAD_CONST":
            return self.steps[index + 1][0] in _SERVED
        return name in _SERVANTS or self.steps[index - 1][0] == "END_FOR"


def _compare_instructions(original, rebuilt):
    left, right = _Listing(original), _Listing(rebuilt)
    pending, seen = [(0, 0)], set()
    while pending:
        if (pair := pending.pop()) in seen:
            continue
        seen.add(pair)
        i, j = left.settle(pair[0]), right.settle(pair[1])
        name, operand, target, offset = left.steps[i]
        other_name, other_operand, other_target, other_offset = right.steps[j]
        where = original, offset, name
        assert (name, operand) == (other_name, other_operand), (where, operand, right.steps[j])
        if name not in _ENDS:
            pending.append((i + 1, j + 1))
        if target is not None:
            pending.append((left.index_at[target], right.index_at[other_target]))
        if left.serves(i):
            continue
        assert left.positions[offset // 2] == right.positions[other_offset // 2], where
        handler, other = left.handlers.get(offset), right.handlers.get(other_offset)
        assert (handler and handler[3:]) == (other and other[3:]), where
        if handler:
            pending.append((left.index_at[handler.target], right.index_at[other.target]))


def assert_equivalent(original, rebuilt):
    """Covers nested code too. Returns how many code objects that made."""
    for field in _FIELDS:
        assert getattr(original, field, None) == getattr(rebuilt, field, None), (original, field)
    assert sorted(original.co_cellvars) == sorted(rebuilt.co_cellvars), original
    assert original.co_names == rebuilt.co_names[: len(original.co_names)], original
    _compare_instructions(original, rebuilt)
    pairs = zip(original.co_consts, rebuilt.co_consts, strict=False)
    return 1 + sum(assert_equivalent(*pair) for pair in pairs if isinstance(pair[0], CodeType))
