"""Lets a forked child import what another thread of its parent was importing.

A first miss imports much of sotd, and some of the standard library. The importing thread is not in
the child, so the lock of its module would stay held there for good. Making the fork wait for the
import instead could deadlock, with the locks that `logging` and others take before a fork.
"""

import _thread
import sys


def abandon_imports() -> None:
    """Forgets the imports of threads that are gone, as if they had failed."""
    bootstrap = sys.modules["_frozen_importlib"]
    for name, reference in list(bootstrap._module_locks.items()):
        lock = reference()
        if lock is None or lock.owner == _thread.get_ident():
            continue
        del bootstrap._module_locks[name]
        if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
            del sys.modules[name]
