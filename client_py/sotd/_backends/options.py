"""The arguments of `to_static` that are meant for Paddle's compiler."""

import sys
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class CompilerOptions:
    compiler: str | None  # Its `backend`.
    strategy: tuple[tuple[str, Any], ...]  # How its `build_strategy` was changed.

    def build_strategy(self) -> Any:
        strategy = sys.modules["paddle"].static.BuildStrategy()
        for name, value in self.strategy:
            setattr(strategy, name, value)
        return strategy
