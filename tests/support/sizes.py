"""Ints that stand for the SIR's symbolic sizes, for tracing with tests/support/graphs.py."""

import math

from sotd.v1.size_pb2 import Size


def evaluate(size, values):
    """`values` has an int for each symbol."""
    return sum(
        term.coefficient
        * math.prod(values[symbol] for symbol in term.symbols)
        * math.prod(
            evaluate(part.dividend, values) // evaluate(part.divisor, values)
            for part in term.quotients
        )
        for term in size.terms
    )


def size_of(number):
    if isinstance(number, Symbolic):
        return number.size
    return Size(terms=[{"coefficient": int(number)}])


def _arithmetic(compute):
    """An operator and its reflection, which leave floats and tensors to the other side."""

    def method(self, other):
        return compute(self.solve, self, other) if isinstance(other, int) else NotImplemented

    def reflected(self, other):
        return compute(self.solve, other, self) if isinstance(other, int) else NotImplemented

    return method, reflected


class Symbolic(int):
    """Like an int of the simulator's. But native code reads its value without leaving a guard.

    `solve(sign, a, b)` applies +, *, //, < or == in the builder.
    """

    def __new__(cls, value, size, solve):
        self = super().__new__(cls, value)
        self.size, self.solve = size, solve
        return self

    __add__, __radd__ = _arithmetic(lambda solve, a, b: solve("+", a, b))
    __sub__, __rsub__ = _arithmetic(lambda solve, a, b: solve("+", a, solve("*", b, -1)))
    __mul__, __rmul__ = _arithmetic(lambda solve, a, b: solve("*", a, b))
    __floordiv__, __rfloordiv__ = _arithmetic(lambda solve, a, b: solve("//", a, b))
    __mod__, __rmod__ = _arithmetic(lambda _, a, b: a - a // b * b)
    __lt__, __gt__ = _arithmetic(lambda solve, a, b: solve("<", a, b))
    __ge__, __le__ = _arithmetic(lambda solve, a, b: not solve("<", a, b))
    __eq__, _ = _arithmetic(lambda solve, a, b: solve("==", a, b))
    __ne__, _ = _arithmetic(lambda solve, a, b: not solve("==", a, b))
    __hash__ = int.__hash__

    def __neg__(self):
        return 0 - self

    def __bool__(self):
        return self != 0
