"""Open typefaces and random text to set in them. `apt-packages.txt` lists the Debian packages."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from PIL import ImageFont

from docsr_cli.inverse.simulator import Random

FONT_FOLDERS = (Path("/usr/share/fonts"), Path("/usr/share/texmf/fonts"))

LATIN = {
    "serif": """NimbusRoman-Regular LiberationSerif-Regular C059-Roman P052-Roman URWBookman-Light cmunrm cmunrm
        EBGaramond12-Regular EBGaramond08-Regular LinLibertine_R OldStandard-Regular OldStandard-Regular GFSDidot
        CharisSIL-Regular Caladea-Regular Vollkorn-Regular STIX-Regular FreeSerif NotoSerif-Regular DejaVuSerif
        DejaVuSerifCondensed texgyreschola-regular cmunorm""",
    "italic": """NimbusRoman-Italic C059-Italic P052-Italic cmunti EBGaramond12-Italic LinLibertine_RI
        OldStandard-Italic CharisSIL-Italic Caladea-Italic STIX-Italic LiberationSans-Italic""",
    "bold": """NimbusRoman-Bold C059-Bold P052-Bold cmunbx LinLibertine_RB OldStandard-Bold URWBookman-Demi
        NimbusSans-Bold DejaVuSans-Bold Carlito-Bold OpenSans-CondBold Lato-Black Blankenburg_UNZ1A""",
    "sans": """NimbusSans-Regular LiberationSans-Regular LiberationSansNarrow-Regular DejaVuSans Carlito-Regular
        OpenSans-Regular Roboto-Regular Roboto-Light Lato-Regular URWGothic-Book cmunss LinBiolinum_R""",
    "typewriter": """NimbusMonoPS-Regular NimbusMonoPS-Bold FreeMono FreeMonoBold cmuntt cmuntt
        LiberationMono-Regular DejaVuSansMono texgyrecursor-regular""",
    "script": """dkg dkgIt Breip ComicNeue-Light ComicNeue-Regular ComicNeue-Italic Humor-Sans DancingScript-Regular
        Ecolier-court KaushanScript-Regular Z003-MediumItalic""",
}
# Faces, and the range of code points that words are drawn from.
OTHER_SCRIPTS = (
    ("NotoSerif-Regular LiberationSerif-Regular NotoSans-Regular OldStandard-Regular", 0x430, 0x44F),
    ("GFSDidot NotoSerif-Regular DejaVuSans", 0x3AC, 0x3C9),
    ("NotoNaskhArabic-Regular NotoSansArabic-Regular", 0x627, 0x63A),
    ("NotoSerifHebrew-Regular NotoSansHebrew-Regular", 0x5D0, 0x5EA),
    ("NotoSerifDevanagari-Regular NotoSansDevanagari-Regular", 0x915, 0x942),
    ("NotoSerifThai-Regular NotoLoopedThai-Regular", 0xE01, 0xE2E),
    ("ipam ipag", 0x3042, 0x3093),
    ("ipam ipag", 0x4E00, 0x5EFF),
    ("NanumMyeongjo NanumGothic", 0xAC00, 0xD7A3),
)
SYMBOLS = "=+−×÷±≤≥≠≈∑∫√∂∞∈⊂→()[]{}|/αβγδεθλμπσφωxyzfknij0123456789"


@cache
def _font_files() -> dict[str, Path]:
    return {path.stem: path for folder in FONT_FOLDERS for path in sorted(folder.rglob("*.[ot]tf"))}


def font(name: str, size_px: float) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(_font_files()[name], size_px)


def pick(rng: Random, names: str) -> str:
    return str(rng.choice(names.split()))


@cache
def _words(language: str) -> tuple[list[str], np.ndarray]:
    """A word list, and cumulative odds that make short words as common as they are in prose."""
    words = Path("/usr/share/dict", language).read_text().split()
    lengths = np.array([len(word) for word in words])
    odds = np.exp(-0.5 * ((lengths - 3) / 4.5) ** 2) * (lengths > 1) / np.bincount(lengths)[lengths]
    odds *= [0.1 if word[0].isupper() or "'" in word else 1 for word in words]
    return words, np.cumsum(odds) / odds.sum()


def number(rng: Random) -> str:
    digits = "".join(map(str, rng.integers(0, 10, rng.integers(1, 6))))
    return digits + (f"{rng.choice(list('..,:/-'))}{rng.integers(100):02}" if rng.random() < 0.5 else "")


def prose(rng: Random) -> Callable[[], str]:
    """A source of words in one language, with capitals, numbers and punctuation."""
    words, odds = _words(pick(rng, "american-english american-english french french ngerman"))

    def word() -> str:
        text, roll = words[int(np.searchsorted(odds, rng.random()))], rng.random()
        if roll < 0.16:
            text = number(rng) if roll < 0.05 else text.upper() if roll < 0.07 else text.capitalize()
        if roll > 0.97:
            text = pick(rng, "({}) “{}” l’{} d'{} [{}] {}%").format(text)
        return text + (str(rng.choice(list(",,,,....;:-!?"))) if rng.random() < 0.2 else "")

    return word


def voice(rng: Random, kind: str) -> tuple[str, Callable[[], str]]:
    """A face of this kind and a source of words for it."""
    if kind == "foreign":
        faces, first, last = OTHER_SCRIPTS[rng.integers(len(OTHER_SCRIPTS))]
        return pick(rng, faces), lambda: "".join(map(chr, rng.integers(first, last + 1, rng.integers(2, 8))))
    if kind == "digits":
        return pick(rng, LATIN[pick(rng, "serif sans typewriter")]), lambda: number(rng)
    return pick(rng, LATIN[kind]), prose(rng)
