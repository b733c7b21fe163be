"""A database file is loaded only if it is whole, docsr's own, and of a sane size."""

import io
import zipfile

import numpy as np
import pytest

from docsr_cli.errors import DocsrError
from docsr_cli.files.database import load_database, save_database


def test_saving_and_loading_keeps_every_array(here, docsr, printed, brief_training):
    printed(240, 240, type_size=28).save("sharp.png")
    docsr("build-db sharp.png -o book.npz")
    first = load_database("book.npz")
    save_database(first, "no-suffix")
    again = load_database("no-suffix").to_arrays()
    assert all(np.array_equal(array, again[name]) for name, array in first.to_arrays().items())
    (here / "book.npz").write_bytes((here / "book.npz").read_bytes()[:-500])
    with pytest.raises(DocsrError, match=r"book\.npz: the file is damaged.*build-db"):
        load_database("book.npz")


def test_foreign_files_are_refused(here):
    (here / "text.npz").write_text("words")
    np.savez("other.npz", numbers=np.arange(3))
    np.savez("pickle.npz", settings={"a": 1})
    for name, cause in (("text", "not a docsr database"), ("other", ""), ("pickle", "pickled"), ("none", "No such")):
        with pytest.raises(DocsrError, match=rf"{name}\.npz: .*{cause}"):
            load_database(f"{name}.npz")


def test_the_declared_size_is_checked_before_loading(here):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)})
    with zipfile.ZipFile("huge.npz", "w") as archive:
        archive.writestr("pages.npy", header.getvalue())
    with pytest.raises(DocsrError, match="over the limit of 256 MB"):
        load_database("huge.npz")
