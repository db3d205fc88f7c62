"""`sotd run` puts this folder on PYTHONPATH, so every Python below it starts with this file.

Only a process that imports Paddle pays for importing sotd.
"""

import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType

_FOLDER = os.path.dirname(__file__)


def _load(spec: importlib.machinery.ModuleSpec | None) -> ModuleType | None:
    if spec is None or spec.loader is None:
        return None
    module = importlib.util.module_from_spec(spec)
    if spec.name == __name__:
        sys.modules[__name__] = module
    spec.loader.exec_module(module)
    return module


def _install() -> None:
    if importlib.util.find_spec("sotd") is None:
        print(f"sotd: {sys.executable} lacks sotd, so it keeps Paddle SOT", file=sys.stderr)
        return
    import sotd

    sotd.install()


def _load_part(*names: str) -> ModuleType | None:
    """Without the package."""
    path = os.path.join(_FOLDER, os.pardir, *names)
    return _load(importlib.util.spec_from_file_location("sotd_part", os.path.normpath(path)))


if _imports := _load_part("imports.py"):
    _imports.when_imported("paddle", _install)

_is_first = os.environ.get("_SOTD_RUN") == "" and importlib.util.find_spec("sotd") is not None
if _is_first and _imports and (_outcome := _load_part(os.pardir, "_outcome.py")):
    _imports.when_imported("paddle", _outcome.watch())

# This file hides any that the system or the user has.
_others = [path for path in sys.path if os.path.realpath(path) != os.path.realpath(_FOLDER)]
_load(importlib.machinery.PathFinder.find_spec(__name__, _others))
