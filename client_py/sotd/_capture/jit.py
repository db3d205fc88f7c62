"""A captured function as `paddle.jit` sees it. Importing this module imports Paddle."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, NoReturn

import paddle
from paddle.jit.dy2static import program_translator

from sotd import _native
from sotd._capture import attachment, optimizers
from sotd._capture.own_state import plain_of, table_of

attachment.attach()


class _NoProgramError(RuntimeError, AttributeError):
    """The first is Paddle SOT's error. The second lets `hasattr` and mocks pass over the name."""


def _needs_one_program(self: Any, *_: Any, **__: Any) -> NoReturn:
    raise _NoProgramError(f"{self!r} is not one static program: use to_static(full_graph=True)")


def _parts_of_program(count: int) -> list[property]:
    """Attributes that only Paddle's AST mode has."""
    return [property(_needs_one_program) for _ in range(count)]


class Exportable:
    """A mixin that lets `paddle.jit.save` and Paddle's AST mode reach the plain function."""

    __slots__ = ()

    _property = False
    _training = True

    @property
    def class_instance(self) -> Any:
        function = plain_of(self)
        instance = function.__self__ if type(function) is MethodType else None
        return instance if isinstance(instance, paddle.nn.Layer) else None

    @property
    def dygraph_function(self) -> Callable[..., Any]:
        return plain_of(self)

    @property
    def _dygraph_function(self) -> Any:
        function: Any = plain_of(self)
        return function if self.class_instance is None else function.__func__

    def rollback(self) -> Callable[..., Any]:
        """Returns the plain function. If it is a Layer's or an optimizer's, puts it back there."""
        owner = getattr(plain_of(self), "__self__", None)
        if optimizers.is_optimizer(owner):
            for name in [name for name, value in vars(owner).items() if value is self]:
                delattr(owner, name)
        layer = self.class_instance
        if layer is not None:
            names = [name for name, value in vars(layer).items() if value is self]
            for name in names or [plain_of(self).__name__]:
                setattr(layer, name, plain_of(self))
        return plain_of(self)

    def concrete_program_specify_input_spec(
        self, input_spec: Sequence[Any] | None = None, **options: Any
    ) -> Any:
        """What `paddle.jit.save` exports: the plain function, converted by Paddle's AST mode."""
        spec: Sequence[Any] | None = table_of(self).options.input_spec
        if spec is None:
            spec, input_spec = _spec_for(self, input_spec), None
        layer = self.class_instance
        noted = {} if layer is None else dict(layer._original_funcs)
        converted = paddle.jit.to_static(
            plain_of(self),
            spec,
            table_of(self).options.build_strategy(),
            backend=None,
            full_graph=True,
        )
        converted._training = self._training
        if layer is not None:
            layer._original_funcs = noted  # Paddle's note of the function would break pickle.
        return converted.concrete_program_specify_input_spec(input_spec, **options)

    code, concrete_program, function_spec = _parts_of_program(3)
    inputs, main_program, outputs, program_cache = _parts_of_program(4)
    get_concrete_program = get_traced_count = _needs_one_program


def _spec_for(captured: Any, given: Sequence[Any] | None) -> Sequence[Any]:
    last = _last_arguments(captured)
    if given is None:
        if last is None:
            raise ValueError(
                f"{captured!r} cannot be saved without an input_spec, unless it has been called, "
                "and last with only tensors and constants, or lists, tuples and dicts of them"
            )
        return last
    # paddle.jit.save has flattened the specs. The last call shows how they were nested.
    for count in range(len(last or ()) + 1):
        if last and len(paddle.utils.flatten(last[:count])) == len(given):
            return list(paddle.utils.pack_sequence_as(last[:count], given))
    return given


def _last_arguments(captured: Any) -> list[Any] | None:
    def spec(dtype: Any, shape: list[int]) -> Any:
        return paddle.static.InputSpec(list(shape), paddle.base.core.DataType(int(dtype)))

    if (call := _native.Dispatcher._last_call(captured, spec)) is None:
        return None
    bound = inspect.signature(plain_of(captured)).bind(*call[0], **call[1] or {})
    if bound.kwargs:
        given = dict(bound.arguments)
        bound.apply_defaults()
        if given.keys() & bound.kwargs.keys():  # An input_spec cannot hold a keyword.
            return None
    return list(bound.args)


def plain_function(function: Any) -> Any:
    """Without the decorators around it, ours and Paddle's."""
    while isinstance(function, program_translator.StaticFunction):
        function = function.dygraph_function
    return function


def is_ast_mode(full_graph: bool | None) -> bool:
    if full_graph is None:
        return not paddle.jit.dy2static.utils.ENV_ENABLE_SOT.get()
    return full_graph
