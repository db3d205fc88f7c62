"""A captured function shows the attributes and parameters of the plain one."""

import functools
import inspect

import paddle
import pytest

import sotd


def test_attributes_are_those_of_the_function():
    def double(x, factor=2):
        return x * factor

    double.unit, double.inputs = "metres", ["x"]
    captured = sotd.to_static(double)
    captured.scale, captured.__defaults__ = 3, (5,)
    assert (captured.unit, captured.inputs, double.scale, captured(1)) == ("metres", ["x"], 3, 5)
    assert vars(captured) is vars(double) and "unit" in dir(captured)
    assert functools.wraps(captured)(lambda: None).unit == "metres"
    del captured.unit
    assert not hasattr(captured, "unit") and not hasattr(double, "unit")


@pytest.mark.parametrize("name", ["function", "variants", "interruptions", "train", "rollback"])
def test_the_functions_attribute_comes_before_the_wrappers(name):
    def read(x):
        return x * getattr(captured, name)

    captured = sotd.to_static(read)
    assert hasattr(captured, name)
    setattr(captured, name, 3)
    assert (getattr(read, name), getattr(captured, name), captured(2)) == (3, 3, 6)


def test_no_name_of_the_wrappers_hides_an_attribute():
    def double(x):
        sotd.psdb.breakgraph()
        return x * 2

    captured = sotd.to_static(double)
    own = {*dir(captured), "_table"} - {*dir(double)}
    names = [name for name in own if not name.startswith("__")]
    assert {"_function", "_variants", "_miss", "_training", "class_instance"} <= {*names}
    vars(double).update(dict.fromkeys(names, "old"))
    assert {getattr(captured, name) for name in names} == {"old"}
    for name in names:
        setattr(captured, name, name)
    assert vars(double) == {name: name for name in names}
    assert captured(paddle.ones([1])).item() == 2 and sotd.stats().captured_ops == 1
    assert sotd.explain(captured)(paddle.ones([1])).result.item() == 2


def test_a_function_that_counts_its_calls_in_an_attribute_is_one_graph():
    @sotd.to_static
    def step(x):
        step.calls += 1
        return x * step.calls

    step.calls = 0
    assert [step(paddle.ones([1])).item() for _ in range(3)] == [1, 2, 3]
    assert (step.calls, step.interruptions, sotd.stats().captured_ops) == (3, [], 3)


class Net(paddle.nn.Layer):
    def forward(self, x, *, scale: float = 1.0):
        return x * scale


class Decorated(Net):
    forward = sotd.to_static(Net.forward)


@pytest.mark.parametrize("look", [inspect.signature, inspect.getfullargspec])
def test_parameters_are_those_of_the_function(look):
    partial = functools.partial(Net.forward, None, scale=2.0)
    assert look(sotd.to_static(Net()).forward) == look(Decorated().forward) == look(Net().forward)
    assert look(Decorated.forward) == look(Net.forward)
    assert look(sotd.to_static(partial)) == look(partial)


def count():
    yield 1


@pytest.mark.parametrize(
    "plain", [count, Net.forward, Net().forward, functools.partial(count), len]
)
def test_it_is_of_the_kind_of_the_plain_one(plain):
    def kinds(each):
        tests = inspect.isfunction, inspect.ismethod, inspect.isbuiltin, inspect.isgeneratorfunction
        return [test(each) for test in tests], isinstance(each, functools.partial)

    captured = sotd.to_static(plain)
    assert kinds(captured) == kinds(plain) == sotd.to_static(kinds)(captured)
    assert isinstance(captured, paddle.jit.dy2static.program_translator.StaticFunction)
