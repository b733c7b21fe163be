"""Compiling inner loops with numba. Importing this is slow, so modules that need it load late."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _DispensableCache(FunctionCache):
    """Numba's own cache raises if its files are damaged or the disk is full. This one costs a recompile."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own method first sets up the whole compiler, which takes longer than a small page does."""
        load = self._load_overload
        try:
            return load(sig, target_context)
        except Exception:  # unpickling raises errors of every type
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, to run without the GIL. The result is kept on disk if any folder is writable.

    A kernel cannot allocate or return an array: that needs numba's runtime, which every process would compile anew.
    """
    options: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy", "_nrt": False}
    compiled: Any = numba.njit(function, **options)
    with suppress(RuntimeError):
        compiled._cache = _DispensableCache(function)
    return compiled
