"""Colours that a file states by the code points of ITU-T H.273 (`nclx`, `cICP`) instead of a profile."""

from dataclasses import replace

import imagecodecs
import numpy as np

from docsr_cli.image.grid import Plane
from docsr_cli.image.page import Page

LINEAR, SRGB, PQ, HLG = 8, 13, 16, 18  # transfer functions
GAMMAS = {4: 2.2, 5: 2.8, 17: 2.6}  # by transfer function; viewers take the other ones for sRGB's
PROFILES = {9: "rec2020", 11: "displayp3", 12: "displayp3"}  # by primaries; the others are close to sRGB's
PRIMARIES = {"rec2020": (0.708, 0.292, 0.170, 0.797, 0.131, 0.046), "displayp3": (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)}
D65 = 0.3127, 0.3290
PQ_WHITE, HLG_WHITE = 203 / 10_000, 0.75  # where paper lies in an HDR picture, by ITU-R BT.2408
PAPER = 90  # the percentile that stays unclipped in a picture that is brighter than that


def apply_code_points(page: Page, primaries: int | None, transfer: int | None) -> Page:
    """The page on sRGB's tone curve, with a profile if its gamut is wider."""
    if page.bits > 1 and transfer in (LINEAR, PQ, HLG, *GAMMAS):
        top = np.iinfo(page.pixels.dtype).max
        light = _decode_light(np.linspace(0, 1, top + 1), transfer)
        light /= max(light[int(np.percentile(page.pixels[::4, ::4], PAPER))], 1)
        levels = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
        page = replace(page, pixels=np.rint(top * levels.clip(0, 1)).astype(page.pixels.dtype)[page.pixels])
    if page.channels != 3 or primaries not in PROFILES:
        return replace(page, icc=None)
    corners = PRIMARIES[PROFILES[primaries]]
    return replace(page, icc=imagecodecs.cms_profile("rgb", whitepoint=D65, primaries=corners, transferfunction="srgb"))


def _decode_light(signal: Plane, transfer: int) -> Plane:
    """The light for signals from 0 to 1, where 1 is diffuse white. The formulas are those of ITU-R BT.2100."""
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        return (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125) / PQ_WHITE
    if transfer == HLG:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        return (scene / np.interp(HLG_WHITE, signal, scene)) ** 1.2
    return signal ** GAMMAS.get(transfer, 1)
