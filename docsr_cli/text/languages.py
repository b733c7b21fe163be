"""Which engine reads which languages. They go by Tesseract's names. It imports nothing heavy."""

import re
import shutil
import subprocess

from docsr_cli.errors import UsageError

ENGINES = ("builtin", "tesseract")
WORD_LISTS = {  # the languages whose word frequencies are known, with wordfreq's names for them
    "bos": "sh", "cat": "ca", "ces": "cs", "dan": "da", "deu": "de", "eng": "en", "fil": "fil", "fin": "fi",
    "fra": "fr", "hrv": "sh", "hun": "hu", "ind": "id", "isl": "is", "ita": "it", "lav": "lv", "lit": "lt",
    "msa": "ms", "nld": "nl", "nor": "nb", "pol": "pl", "por": "pt", "ron": "ro", "slk": "sk", "slv": "sl",
    "spa": "es", "srp_latn": "sh", "swe": "sv", "tgl": "fil", "tur": "tr",
}  # fmt: skip
OTHER_LATIN = {  # not Vietnamese or Yoruba, since the recogniser lacks letters with a dot below
    "afr", "aze", "bre", "ceb", "cos", "cym", "enm", "epo", "est", "eus", "fao", "frm", "fry", "gla", "gle", "glg",
    "hat", "ita_old", "jav", "kmr", "lat", "ltz", "mlt", "mri", "oci", "que", "spa_old", "sqi", "sun", "swa", "ton",
    "uzb",
}  # fmt: skip
CJK = {"chi_sim", "chi_sim_vert", "chi_tra", "chi_tra_vert", "jpn", "jpn_vert"}
BUILTIN = WORD_LISTS.keys() | OTHER_LATIN | CJK


def split_languages(languages: str) -> list[str]:
    """The names in a value of --ocr, in lower case."""
    return list(dict.fromkeys(re.findall(r"[^+,\s]+", languages.lower())))


def choose_engine(languages: str, wanted: str | None) -> str:
    """The engine for a value of --ocr, or an error that names all that it lacks."""
    names = split_languages(languages)
    others = [name for name in names if name not in BUILTIN]
    if wanted == "builtin" and others:
        raise UsageError(f"the built-in engine does not read {', '.join(others)}; leave out --ocr-engine")
    if wanted != "tesseract" and not others:
        return "builtin"
    if not shutil.which("tesseract"):
        why = f"--ocr {others[0]} is no language of the built-in engine, so it" if others else "--ocr-engine tesseract"
        raise UsageError(f"{why} needs Tesseract (apt install tesseract-ocr)")
    known = list_tesseract_languages()
    if missing := [name for name in names if name not in known]:
        packages = " ".join(f"tesseract-ocr-{name.replace('_', '-')}" for name in missing)
        raise UsageError(
            f"--ocr needs Tesseract's language {' and '.join(missing)} (apt install {packages}; "
            f"it has {', '.join(known.values()) or 'none'})"
        )
    return "tesseract"


def list_tesseract_languages() -> dict[str, str]:
    """Tesseract's own spelling of each, by its name in lower case."""
    listing = subprocess.run(["tesseract", "--list-langs"], capture_output=True, text=True, check=False)
    return {name.lower(): name for name in listing.stdout.splitlines()[1:] if name != "osd"}
