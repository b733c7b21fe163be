"""docsr makes low-resolution scanned pages sharp, readable and fit for OCR. `docs/python.md` describes this API."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from docsr_cli.errors import DocsrError
from docsr_cli.version import __version__

if TYPE_CHECKING:
    from docsr_cli.api import build_db, legibility, load_db, save_db, upscale_multi, upscale_single
    from docsr_cli.batch.records import Record
    from docsr_cli.file_api import upscale_files

__all__ = [
    "DocsrError",
    "Record",
    "__version__",
    "build_db",
    "legibility",
    "load_db",
    "save_db",
    "upscale_files",
    "upscale_multi",
    "upscale_single",
]

# onnxruntime reads this when it is imported. Otherwise it keeps a device id and an event store in the user's cache.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> Any:
    """Load the API on first use, so that the command starts without NumPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'file_api' if name in ('upscale_files', 'Record') else 'api'}"), name)
