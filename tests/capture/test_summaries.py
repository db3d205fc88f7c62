"""A summary stands only for the code that it was written for."""

import functools
import inspect
import re
import textwrap

import paddle
import pytest

import sotd
from tests.capture import summarized
from tests.support import pythons


@pytest.mark.parametrize("version", pythons.VERSIONS)
def test_no_fingerprint_is_stale(version):
    assert not summarized.missing_rows(version), "run `python -m tests.capture.summarized`"


def patch_source(monkeypatch, function, old, new):
    """As another version of the library would have it: under the same name, in the same file."""
    source = textwrap.dedent(inspect.getsource(function))
    assert old in source
    text = "from __future__ import annotations\n" + source.replace(old, new)
    module = compile(text, function.__code__.co_filename, "exec")
    (code,) = filter(inspect.iscode, module.co_consts)
    monkeypatch.setattr(function, "__code__", code)


def test_a_changed_helper_is_simulated_as_it_is_written(monkeypatch):
    def scaled(x):
        return x * 2 if paddle.shape(x)[0] else x * 3

    captured, x = sotd.to_static(scaled), paddle.ones([1])
    assert (captured(x).item(), captured.interruptions) == (2, [])
    patch_source(monkeypatch, paddle.Tensor.__nonzero__, "(self) > 0", "(self) > 1")
    assert captured(x).item() == scaled(x).item() == 3


def test_a_wrapped_function_of_the_library_is_simulated(monkeypatch):
    calls, escape = [], re.escape

    @functools.wraps(escape)
    def counting(text):
        calls.append(text)
        return text

    monkeypatch.setattr(re, "escape", counting)
    captured = sotd.to_static(lambda: re.escape("a.b"))
    captured()
    calls.clear()
    assert (captured(), calls, captured.interruptions) == ("a.b", ["a.b"], [])
