"""What is captured of an optimizer."""

from typing import Any

METHODS = ("step", "minimize", "clear_grad")


def is_optimizer(value: Any) -> bool:
    """By its methods, since wrappers such as Paddle's distributed ones have no base class."""
    return not callable(value) and all(hasattr(value, name) for name in ("step", "clear_grad"))
