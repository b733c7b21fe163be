"""What a user can ask of an upscaler, with the defaults and limits. It imports nothing heavy."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from docsr_cli.errors import UsageError

SCALES = (2, 3, 4)  # that the methods draw at; scale 1 is the first of them, averaged
DEFAULT_SCALE = 2
AUTO = "auto"  # as a scale: the one that each page's letters need
SINGLE_METHODS = ("guided", "fast", "pruned", "map", "mmse", "mode", "nearest")  # the first is the default
MULTI_METHODS = ("joint", "lms-dtv", "median-btv", "mean-tikhonov")
PATCH_SIZE = 11  # fine pixels over which `lms-dtv` learns one set of weights, as in Omer (2010)
COLOUR_FRAMES = 6  # the first frames, whose colours are used; more would cost memory for no visible gain
MAX_BLUR, MAX_NOISE, MAX_TAPS = 4, 128, 101
CGROUP, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@dataclass(frozen=True)
class Scanner:
    """What somebody said about the scanner. Whatever is None is estimated, or left to a default."""

    scale: int | None = None
    blur: float | None = None
    noise: float | None = None
    kernel: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if self.scale is not None and self.scale not in (1, *SCALES):
            raise UsageError(f"the scale is {self.scale}; use 1, 2, 3 or 4")
        if self.blur is not None and self.kernel is not None:
            raise UsageError("blur and kernel both describe the blur; give one of them")
        if self.blur is not None and not 0 <= self.blur <= MAX_BLUR:
            raise UsageError(f"the blur is {self.blur}; give a sigma from 0 to {MAX_BLUR} input pixels")
        if self.noise is not None and not 0 <= self.noise <= MAX_NOISE:
            raise UsageError(f"the noise is {self.noise}; give a sigma from 0 to {MAX_NOISE} grey levels")
        if self.kernel is not None and not (len(self.kernel) <= MAX_TAPS and 0 < sum(self.kernel) < math.inf):
            raise UsageError(f"the kernel needs 1 to {MAX_TAPS} finite numbers with a positive sum, such as 1,2,1")

    @property
    def tells_blur(self) -> bool:
        return self.blur is not None or self.kernel is not None

    def check_auto_scale(self, database: Scanner | None) -> None:
        """Refuse what holds at only one scale."""
        if self.kernel:
            raise UsageError("a kernel is on the fine grid, so it needs a fixed scale; give a blur, or a scale")
        if database and database.scale:
            raise UsageError(f"the database was built for scale {database.scale}; use that scale, not {AUTO}")

    def over(self, database: Scanner | None) -> Scanner:
        """These values, then the database's where these are silent, then the default scale."""
        stored = database or Scanner()
        if self.scale and stored.scale and self.scale != stored.scale:
            raise UsageError(
                f"the scale is {self.scale} but the database was built for scale {stored.scale}; "
                f"use scale {stored.scale}, or build a database for scale {self.scale}"
            )
        optics = self if self.tells_blur else stored
        noise = stored.noise if self.noise is None else self.noise
        return Scanner(self.scale or stored.scale or DEFAULT_SCALE, optics.blur, noise, optics.kernel)


def check_method(method: str, methods: tuple[str, ...]) -> None:
    if method not in methods:
        raise UsageError(f"there is no method {method!r}; use one of {', '.join(methods)}")


def usable_cores() -> int:
    """The cores that this process may run on, within the quota of its container, job or service."""
    quotas = _cgroup_numbers("", "cpu.max") + _cgroup_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([os.process_cpu_count() or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def memory_limit() -> int | None:
    """The bytes that this process's container, job or service may use."""
    files = ("", "memory.max"), ("", "memory.high"), ("memory", "memory.limit_in_bytes")
    return min((limit for file in files for (limit,) in _cgroup_numbers(*file)), default=None)


def _cgroup_numbers(controller: str, *names: str) -> list[list[int]]:
    """What these control files hold in the process's own cgroup, and in each above it that sets a limit.

    `controller` names a hierarchy of cgroup v1, or is empty for v2.
    """
    own = PurePosixPath("/")
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text(errors="surrogateescape").splitlines():
            _, controllers, path = line.split(":", 2)
            own = PurePosixPath(path) if controller in controllers.split(",") else own
    found = []
    for group in (own, *own.parents):
        folder = CGROUP / controller / group.relative_to("/")
        with suppress(OSError, ValueError):  # absent, or "max"
            found.append([int(word) for name in names for word in (folder / name).read_text().split()])
    return [numbers for numbers in found if numbers and min(numbers) > 0]
