"""Example databases as .npz files, without pickles."""

import math
import os
import zipfile
from functools import cache
from importlib import resources
from pathlib import Path

import numpy as np

from docsr_cli.errors import DocsrError, UsageError
from docsr_cli.files.failures import about, decoding
from docsr_cli.files.formats import first_bytes
from docsr_cli.files.staging import publish, staging
from docsr_cli.image.grid import Plane
from docsr_cli.patches.builtin import BuiltIn
from docsr_cli.patches.database import Database

MAX_BYTES = 256 * 10**6  # unpacked; several times the largest that build-db makes
REBUILD = "make one with docsr build-db"


def load_database(path: Path | str) -> Database:
    path = _as_path(path)
    with decoding(path, step=REBUILD):
        return Database.from_arrays(_read_arrays(path))


@cache
def load_builtin() -> BuiltIn:
    """The examples that ship in the package."""
    packaged = resources.files("docsr_cli.network") / "builtin.npz"
    with resources.as_file(packaged) as path, decoding(path, step="install docsr again"), np.load(path) as arrays:
        return BuiltIn.from_arrays(arrays)


def save_database(database: Database, path: Path | str) -> None:
    """Write the file whole or not at all, in place of any that is there."""
    if not isinstance(database, Database):
        raise UsageError(f"the database is of the type {type(database).__name__}; give it first, and then the path")
    path = _as_path(path)
    with about(path), staging(path) as draft:
        write_database(database, draft)
        publish(draft, path)


def write_database(database: Database, path: Path, comment: str = "") -> None:
    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = comment.encode()
        for name, array in database.to_arrays().items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def _as_path(path: object) -> Path:
    if not isinstance(path, str | bytes | os.PathLike):
        raise UsageError(f"the path is of the type {type(path).__name__}; give the name of the database's file")
    return Path(os.fsdecode(path))


def _read_arrays(path: Path) -> dict[str, Plane]:
    foreign = DocsrError(f"this is not a docsr database; {REBUILD}")
    if not first_bytes(path).startswith(b"PK"):
        raise foreign
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if not all(name.endswith(".npy") for name in names):
            raise foreign
        declared = sum(_declared_bytes(archive, name) for name in names)
        if declared > MAX_BYTES:
            raise DocsrError(
                f"it declares {declared // 10**6} MB, over the limit of {MAX_BYTES // 10**6} MB; {REBUILD}"
            )
        return {name[:-4]: np.lib.format.read_array(archive.open(name), allow_pickle=False) for name in names}


def _declared_bytes(archive: zipfile.ZipFile, name: str) -> int:
    """What NumPy would allocate on the word of the member's header."""
    with archive.open(name) as member:
        first_version = np.lib.format.read_magic(member) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
        shape, _, dtype = read_header(member)
    if dtype.hasobject:
        raise DocsrError(f"it holds pickled objects, which docsr never loads; {REBUILD}")
    return max(abs(math.prod(shape)) * dtype.itemsize, archive.getinfo(name).file_size)
