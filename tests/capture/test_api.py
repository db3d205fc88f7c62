import copy
import functools
import gc
import importlib
import inspect
import pickle
import re
import weakref

import paddle
import pytest

import sotd
from sotd._answers import describer


@sotd.to_static
def published(x, scale=2):
    """Scales."""
    return x * scale


class Scaler:
    @sotd.to_static(backend="replay")
    def method(self, x):
        return published(x, scale=3)

    @sotd.to_static
    @classmethod
    def of_class(cls, x):
        return x + 1


def test_functions_methods_and_other_callables_are_captured():
    x = paddle.ones([1])
    partial = sotd.symbolic_translate(functools.partial(published, scale=5))
    calls = published, Scaler().method, Scaler.of_class, partial
    assert [call(x).item() for call in calls] == [2, 3, 2, 5]
    stats = sotd.stats()
    assert (stats.captured_ops, stats.breaks, stats.fallbacks) == (4, 0, 0)


def test_a_captured_function_looks_like_the_original():
    assert (published.__name__, published.__doc__) == ("published", "Scales.")
    assert str(inspect.signature(published)) == "(x, scale=2)"
    assert pickle.loads(pickle.dumps(published)) is published


def test_a_wrong_call_raises_pythons_own_error():
    with pytest.raises(TypeError, match="unexpected keyword argument 'sale'"):
        published(paddle.ones([1]), sale=1)


def test_a_copy_of_a_captured_layer_uses_its_own_weights():
    layer = paddle.nn.Linear(1, 1)
    assert sotd.to_static(layer) is layer
    twin = copy.deepcopy(layer)
    twin.bias.set_value(paddle.full([1], 7.0))
    x = paddle.zeros([1, 1])
    assert (layer(x).item(), twin(x).item(), sotd.stats().captured_ops) == (0, 7, 2)


def test_a_captured_layer_can_be_freed():
    layer = sotd.to_static(paddle.nn.Linear(1, 1))
    layer(paddle.zeros([1, 1]))
    watch = weakref.ref(layer)
    del layer
    gc.collect()
    assert watch() is None


def test_reset_drops_variants_and_counters_but_not_the_daemons_entries():
    published(paddle.ones([1]))
    sotd.reset()
    assert sotd.stats() == sotd.Stats(0, 0, 0, 0, 0, 0, 0, 0)
    published(paddle.ones([1]))
    assert (sotd.stats().translations, sotd.stats().remote_hits) == (0, 1)


def test_disabling_makes_the_decorator_the_identity(monkeypatch):
    monkeypatch.setenv("SOTD_DISABLE", "1")
    assert sotd.to_static(len) is len


def test_bad_arguments_are_named(monkeypatch):
    monkeypatch.delenv("SOTD_BACKEND")
    with pytest.raises(TypeError, match="no option 'alow_breaks'"):
        sotd.to_static(len, alow_breaks=False)
    with pytest.raises(ValueError, match="not 'fast'"):
        sotd.to_static(len, backend="fast")
    with pytest.raises(TypeError, match="only a function, a method, a Layer or an optimizer"):
        sotd.to_static(3)


def test_a_fault_of_the_client_costs_one_warning(monkeypatch):
    def fail(*_):
        raise KeyError("a bug")

    monkeypatch.setenv("SOTD_STRICT", "0")
    monkeypatch.setattr(describer.Describer, "_introduce_call", fail)
    captured = sotd.to_static(lambda unheard_of: unheard_of + 1)
    with pytest.warns(sotd.FallbackWarning, match="a bug") as warned:
        assert [captured(1), captured(2)] == [2, 3]
    assert (len(warned), sotd.stats().round_trips, sotd.stats().fallbacks) == (1, 1, 2)


def test_a_translation_needs_none_of_the_workers_guesses(monkeypatch):
    monkeypatch.setattr(describer, "_MOST_OBJECTS", 0)
    assert sotd.to_static(lambda unguessed: abs(unguessed) + 1)(-2) == 3
    assert sotd.stats().translations == 1


def test_breaks_can_be_forbidden():
    def branch(x):
        return x if x > 0 else -x

    line = branch.__code__.co_firstlineno + 1
    with pytest.raises(sotd.GraphBreakError, match=rf"test_api.py:{line}: \[branch-on-tensor\]"):
        sotd.to_static(branch, allow_breaks=False)(paddle.ones([1]))


@pytest.fixture(params=["sotd.psdb", "paddle.jit.sot.psdb"])
def psdb(request):
    return importlib.import_module(request.param)


def test_psdb_tells_where_code_runs(psdb, monkeypatch):
    def leave():
        psdb.fallback()
        return psdb.in_sot()

    assert sotd.to_static(lambda: psdb.in_sot())() is True
    monkeypatch.setenv("SOTD_STRICT", "0")
    assert sotd.to_static(leave)() is False
    assert sotd.stats().fallbacks == 1


def test_psdb_checks_reach_into_callees(psdb, monkeypatch):
    monkeypatch.setenv("SOTD_STRICT", "0")
    no_break = psdb.check_no_breakgraph(lambda: psdb.breakgraph())
    no_fallback = psdb.check_no_fallback(lambda: psdb.fallback())
    with pytest.raises(sotd.GraphBreakError, match="requested-break"):
        sotd.to_static(lambda: no_break())()
    with pytest.raises(sotd.FallbackError, match="requested-fallback"):
        sotd.to_static(lambda: no_fallback())()


def test_psdb_prints_and_asserts(psdb, capfd):
    @sotd.to_static
    def f(flag):
        psdb.print("flag is", flag)
        psdb.assert_true(flag)

    f(True)
    with pytest.raises(AssertionError):
        f(False)
    assert re.findall(r"flag is (\w+)", capfd.readouterr().out) == ["True", "False"]


def test_psdb_breakpoint_opens_pdb_in_the_users_frame(session_home):
    script = """
        import sotd
        @sotd.to_static
        def f(n):
            doubled = n * 2
            sotd.psdb.breakpoint()
            return doubled + 1
        print("result", f(21))
    """
    process = session_home.start_worker(script)
    output, _ = process.communicate("p doubled\ncontinue\n", timeout=120)
    assert re.search(r"f\(\).*\(Pdb\) 42.*result 43", output, re.DOTALL), output


@pytest.mark.parametrize("is_enabled", [True, False])
def test_a_translation_leaves_the_garbage_collector_as_it_was(is_enabled):
    gc.enable() if is_enabled else gc.disable()
    try:
        assert sotd.to_static(lambda n: n + 1)(1) == 2
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()
