"""Compiling inner loops with numba. Importing this is slow, so modules that need it load late."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy"}
# A quick start needs names that are not public. Any other numba gets only the public ones, and starts more slowly.
KNOWN_VERSIONS = {(0, 68)}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, to run without the GIL. The result is kept on disk if any folder is writable.

    A kernel cannot allocate or return an array: that needs numba's runtime, which every process would compile anew.
    """
    is_known = tuple(map(int, numba.__version__.split(".")[:2])) in KNOWN_VERSIONS
    options: dict[str, Any] = {**OPTIONS, "_nrt": False} if is_known else OPTIONS
    compiled: Any = numba.njit(function, **options)
    with suppress(RuntimeError):  # no folder is writable
        if not is_known:
            return numba.njit(function, cache=True, **OPTIONS)
        compiled._cache = _dispensable_cache(function)
    return compiled


def _dispensable_cache(function: Callable[..., Any]) -> object:
    from numba.core.caching import FunctionCache

    class DispensableCache(FunctionCache):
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

    return DispensableCache(function)
