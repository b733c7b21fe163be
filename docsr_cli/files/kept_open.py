"""Keeping the last file open, so that reading its pages one by one does not parse it again for each."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

MOST_HELD_BYTES = 1 << 24


class KeptOpen[Document]:
    """One thread has the document at a time. It is opened anew when the file changes, fails or holds too much."""

    def __init__(self, opener: Callable[[Path], AbstractContextManager[Document]]) -> None:
        self._opener, self._lock, self._closer = opener, threading.Lock(), ExitStack()
        self._version: object = None
        self._document: Document
        self.held_bytes = 0  # a user adds what it has made the document keep in memory

    @contextmanager
    def __call__(self, path: Path) -> Iterator[Document]:
        status = path.stat()
        version = os.getpid(), status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        with self._lock:
            is_stale, self._version = version != self._version or self.held_bytes > MOST_HELD_BYTES, None
            if is_stale:
                self._closer.close()
                self.held_bytes = 0
                self._document = self._closer.enter_context(self._opener(path))
            yield self._document
            self._version = version
