"""What a small view of a scan or a photograph shows: the sheet, the pictures on it, and the light."""

from dataclasses import dataclass

import cv2
import numpy as np

from docsr_cli.image.grid import WHITE, Plane, local_mean, resize
from docsr_cli.network.layout import load_network

SIDE = 192  # of the square that the page is squeezed into; the maps have half as many cells a side
FLARE = 0.05  # added before the logarithm, which would otherwise magnify the noise of black


@dataclass(frozen=True)
class Scene:
    """Square float32 maps that span the whole image, whatever its proportions."""

    sheet: Plane  # the probability of paper, as against a desk, a scanner's lid or a sliver of the facing page
    pictures: Plane  # on the sheet, the probability that a picture or a printed tint covers the paper
    light: Plane  # on the sheet, the RGB levels that blank paper would have there


def to_log(shares: Plane) -> Plane:
    return np.log(shares + np.float32(FLARE))


def input_layers(image: Plane) -> Plane:
    """From log RGB: its levels about their mean, and its fine detail, magnified so that white shows on white."""
    return np.dstack(
        [2 * (image - np.array(cv2.mean(image)[:3], np.float32)), np.tanh(25 * (image - local_mean(image, 3)))]
    )


def brightest(image: Plane) -> Plane:
    """The highest level in and around each cell of the maps. The network corrects it to that of the paper."""
    return cv2.dilate(image, np.ones((4, 4)), anchor=(1, 1))[::2, ::2]


def survey_scene(pixels: Plane) -> Scene:
    """Of 8-bit grey or RGB pixels. It is the mean over four views, since the network errs differently in each."""
    small = np.atleast_3d(resize(pixels, (SIDE, SIDE), cv2.INTER_AREA)) / np.float32(WHITE)
    image = to_log(small.repeat(3 // small.shape[2], 2))
    layers = input_layers(image).transpose(2, 0, 1)
    found = load_network("scene").run(None, {"layers": np.stack([np.rot90(layers, k, (1, 2)) for k in range(4)])})[0]
    mean = np.mean([np.rot90(maps, -k, (1, 2)) for k, maps in enumerate(found)], 0)
    sheet, pictures = np.ascontiguousarray(0.5 + 0.5 * np.tanh(mean[:2] / 2))
    return Scene(
        sheet, pictures, (WHITE * (np.exp(brightest(image) + mean[2:].transpose(1, 2, 0)) - FLARE)).clip(1, WHITE)
    )
