"""Telling which of a page's images make up a scan, and the grid of pixels on which they are one picture.

A copier may store one scan as strips or tiles, or in layers: coarse paper under letters that are a fine 1-bit mask.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate

import pikepdf
from pikepdf import Matrix, Rectangle

from docsr_cli.files.pdf import images
from docsr_cli.files.pdf.content import UNIT_SQUARE, Mark, Node, overlap
from docsr_cli.image.page import Coding

SCAN_COVERAGE = 0.5  # on a typeset page, images that cover less are illustrations
LOGO_COVERAGE = 0.1  # the same beside drawings or a caption; also of a page's largest scan, for its other images
CAPTION_LETTERS = 200  # a scanning app's line, a page number or a Bates stamp has fewer bytes
BACKDROP_DRAWINGS = 8  # so few under a scan are fills and frames
LAYER_COVERAGE = 0.25  # of a scan; less, at another resolution, is a logo, a stamp or a signature
SPECK_COVERAGE = 0.02  # of a scan's images
SMALLEST_SCAN = 8  # pixels on the longer side; smaller images are fills and rules
FILL_PIXELS = 10_000  # a page would have fewer at a fill's resolution, and more at that of a dot among the letters
COARSEST_LETTERS = 0.2  # of the pixels of a scan's finest layer; a coarser mask only outlines a picture
MOST_SCANS = 16  # between two pieces of text; more are the scraps of one picture, and are restored as that
MOST_LOGOS = 4  # more small images than this, which add up to a share of the page, are its print
GAP_PX = 1.5  # strips' places are rounded, and may leave so much between them


@dataclass(frozen=True)
class Grid:
    """Pixels laid over a page. `matrix` takes the page's own space to them, from their bottom left corner."""

    matrix: Matrix
    size: tuple[int, int]

    @staticmethod
    def over(box: Rectangle, matrix: Matrix) -> Grid:
        """The whole pixels of `matrix` that are in `box`, which is given in those pixels."""
        left, bottom, right, top = map(round, (box.llx, box.lly, box.urx, box.ury))
        return Grid(matrix @ Matrix().translated(-left, -bottom), (max(right - left, 1), max(top - bottom, 1)))

    @property
    def placement(self) -> Matrix:
        """From the unit square to the page's own space."""
        return Matrix().scaled(*self.size) @ self.matrix.inverse()


@dataclass(frozen=True)
class Scan:
    members: list[Mark]  # in the order of drawing

    @cached_property
    def finest(self) -> Mark:
        """Of those that are equally fine, the largest. A speck of a finer image does not count."""
        ordered = sorted(self.members, key=_density, reverse=True)
        covered = list(accumulate(_area_of(mark.state.matrix) for mark in ordered))
        best = _density(ordered[bisect_left(covered, SPECK_COVERAGE * covered[-1])])
        alike = (mark for mark in ordered if math.isclose(_density(mark), best, rel_tol=0.05))
        return max(alike, key=lambda mark: area(bounds(mark)))

    @cached_property
    def grid(self) -> Grid:
        matrix = to_pixels(self.finest)
        boxes = ((mark.state.matrix @ matrix).transform(UNIT_SQUARE) for mark in self.members)
        return Grid.over(reduce(union, boxes), matrix)

    @property
    def area(self) -> float:
        return _area_of(self.grid.placement)

    @property
    def is_one_image(self) -> bool:
        """Then it is replaced where it is stored. Otherwise it is drawn, and the drawing takes its members' place."""
        return len(self.members) == 1 and images.stands_alone(self.members[0].image)

    @property
    def last_group(self) -> tuple[Node, ...]:
        """The route to the last member, or to the group that it shares with no other, so that their clips are past."""
        first, last = self.members[0].route, self.members[-1].route
        shared = sum(one is other for one, other in zip(first[:-1], last[:-1], strict=False))
        return last[: shared + 1]

    @property
    def coding(self) -> Coding:
        fine = [mark for mark in self.members if _density(mark) > COARSEST_LETTERS * _density(self.finest)]
        letters = sum(_area_of(mark.state.matrix) for mark in fine if _has_letters(mark))
        if letters > LAYER_COVERAGE * self.area and not self.is_one_image:
            return "layers"
        codings = {images.coding(mark.image) for mark in self.members if isinstance(mark.image, pikepdf.Stream)}
        is_jpeg = any(images.JPEG in str(mark.image.get("/Filter")) for mark in self.members)
        ranked: tuple[Coding, ...] = ("lossy", "reversible", "palette")
        return "lossy" if is_jpeg else next((one for one in ranked if one in codings), "lossless")

    @property
    def lettering(self) -> list[Mark]:
        """The members that paint letters, if the page is in layers and all the others are coarser."""
        letters = [mark for mark in self.members if _has_letters(mark)]
        is_coarse = all(_density(mark) < 0.6 * _density(self.finest) for mark in self.members if mark not in letters)
        return letters if self.coding == "layers" and is_coarse else []

    @property
    def stored_bytes(self) -> int:
        return sum(images.stored_bytes(mark.image) for mark in self.members)

    def covers_typesetting(self, marks: list[Mark]) -> bool:
        """Whether text or artwork shows through it, which drawing it as one picture would turn into pixels."""
        solid = sum(_area_of(mark.state.matrix) for mark in self.members if images.is_opaque(mark.image))
        under = [mark.kind for mark in marks[: marks.index(self.members[-1])]]
        is_see_through = not self.is_one_image and solid < 0.98 * self.area
        return is_see_through and ("text" in under or under.count("drawing") > BACKDROP_DRAWINGS)


def find_scans(marks: list[Mark], box: Rectangle) -> list[Scan]:
    """The scans of a page whose visible part is `box`, the largest first; none if it is not a scanned page."""
    runs: list[list[Mark]] = [[]]  # text between two images keeps them apart, so that it stays between them
    for mark in marks:
        if mark.kind == "text" and runs[-1]:
            runs.append([])
        elif mark.kind == "image" and all(images.size(mark.image)) and _area_of(mark.state.matrix):
            runs[-1] += [mark] * bool(_shown_area(mark, box) and not _is_fill(mark, box))
    letters = sum(mark.letters for mark in marks if mark.kind == "text")
    has_others = any(mark.kind in ("text", "drawing") for mark in marks)
    needed = SCAN_COVERAGE if letters > CAPTION_LETTERS else LOGO_COVERAGE * has_others
    if sum(_shown_area(mark, box) for run in runs for mark in run) < needed * area(box):
        return []
    scans: list[Scan] = []
    for run in runs:
        left, found = run, list[Scan]()
        while left and len(found) < MOST_SCANS:
            seed = max(left, key=lambda mark: _shown_area(mark, box))
            members = _gathered(seed, left, is_alone=not (scans or found))
            found.append(Scan([mark for mark in left if mark in members]))
            left = [mark for mark in left if mark not in members]
        scans += [Scan(run)] if left else found
    scans = sorted((scan for scan in scans if max(scan.grid.size) >= SMALLEST_SCAN), key=lambda scan: -scan.area)
    least = LOGO_COVERAGE * scans[0].area if scans else 0
    logos = [scan for scan in scans if scan.area < least and not _is_only_letters(scan.finest)]
    are_print = len(logos) > MOST_LOGOS and sum(scan.area for scan in logos) >= least
    return scans if are_print else [scan for scan in scans if scan not in logos]


def to_pixels(mark: Mark) -> Matrix:
    """From the page's own space to the pixels of the image, or of its mask if that is finer."""
    return mark.state.matrix.inverse() @ Matrix().scaled(*_finest_size(mark))


def bounds(mark: Mark) -> Rectangle:
    return mark.state.matrix.transform(UNIT_SQUARE)


def area(box: Rectangle) -> float:
    return box.width * box.height


def _gathered(seed: Mark, candidates: list[Mark], *, is_alone: bool) -> set[Mark]:
    """The seed, and its strips, tiles and layers. `is_alone` says that no other scan can lie between its parts."""
    matrix, members, count = to_pixels(seed), {seed}, 0
    boxes = {mark: (mark.state.matrix @ matrix).transform(UNIT_SQUARE) for mark in candidates}
    joined, letters = boxes[seed], [mark for mark in candidates if _has_letters(mark)]
    letter_density = max(map(_density, letters), default=0)
    while len(members) > count:
        count = len(members)
        is_layered = sum(area(overlap(boxes[mark], joined)) for mark in letters) > LAYER_COVERAGE * area(joined)
        for mark in (mark for mark in candidates + candidates[::-1] if mark not in members):
            box, shared = boxes[mark], area(overlap(boxes[mark], joined))
            gap = max(box.llx - joined.urx, joined.llx - box.urx, box.lly - joined.ury, joined.lly - box.ury)
            is_as_fine = math.isclose(_density(mark), _density(seed), rel_tol=0.1)
            is_strip = is_as_fine and gap < GAP_PX
            is_layer = shared > (
                0 if is_layered and _density(mark) <= letter_density else LAYER_COVERAGE * area(joined)
            )
            is_more_letters = is_alone and is_as_fine and _has_letters(mark) and _has_letters(seed)
            if is_strip or is_layer or is_more_letters:
                members.add(mark)
                joined = union(joined, box)
    return members


def _is_fill(mark: Mark, box: Rectangle) -> bool:
    """Whether it is a stencil of a few large pixels, as Acrobat's OCR leaves where it has found a picture."""
    is_tiny = images.is_stencil(mark.image) and max(images.size(mark.image)) < SMALLEST_SCAN
    return is_tiny and _density(mark) * area(box) < FILL_PIXELS


def _is_only_letters(mark: Mark) -> bool:
    """Whether its detail is all in a 1-bit shape."""
    return images.is_stencil(mark.image) or (_has_letters(mark) and _finest_size(mark) != images.size(mark.image))


def _has_letters(mark: Mark) -> bool:
    """Whether it paints through a 1-bit shape."""
    return images.is_stencil(mark.image) or any(map(images.is_bilevel, images.masks(mark.image)))


def _finest_size(mark: Mark) -> tuple[int, int]:
    return max(map(images.size, (mark.image, *images.masks(mark.image))), key=math.prod)


def _density(mark: Mark) -> float:
    return math.prod(_finest_size(mark)) / _area_of(mark.state.matrix)


def _shown_area(mark: Mark, box: Rectangle) -> float:
    return area(overlap(overlap(bounds(mark), mark.state.clip), box))


def _area_of(matrix: Matrix) -> float:
    return abs(matrix.a * matrix.d - matrix.b * matrix.c)


def union(one: Rectangle, other: Rectangle) -> Rectangle:
    return Rectangle(min(one.llx, other.llx), min(one.lly, other.lly), max(one.urx, other.urx), max(one.ury, other.ury))
