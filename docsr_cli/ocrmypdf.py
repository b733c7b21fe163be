"""An OCRmyPDF plugin that shows the OCR engine the upscaled page, and leaves the PDF's images alone.

ocrmypdf --plugin docsr_cli.ocrmypdf in.pdf out.pdf
"""

import numpy as np
from ocrmypdf import PageContext, hookimpl
from ocrmypdf.builtin_plugins import tesseract_ocr
from PIL import Image

from docsr_cli.api import upscale_single
from docsr_cli.finish.sizing import readable_scale


@hookimpl
def filter_ocr_image(page: PageContext, image: Image.Image) -> Image.Image | None:
    """None leaves a page whose letters are large enough, or that has none, to OCRmyPDF."""
    grey = np.asarray(image.convert("L"))
    scale = readable_scale(grey)
    if scale == 1:
        return None
    sharp = Image.fromarray(upscale_single(grey, scale=scale, jobs=1))
    sharp.info["dpi"] = tuple(dpi * scale for dpi in image.info["dpi"])
    return tesseract_ocr.filter_ocr_image(page, sharp)  # which this hook replaces, and which keeps Tesseract's limits
