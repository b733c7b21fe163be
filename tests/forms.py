"""Forms and ledgers to fill in, for the tests of several scans."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

LABELS = ["Rent for March", "Water and power", "Books", "Postage", "Repairs", "Travel", "Wages", "Sundries"]


def ledger(amounts, size=27, columns=1):
    """A sharp page with a line for each `columns` amounts, and the window of each amount."""
    pitch, font, windows = 3 * round(size * 0.6), ImageFont.load_default(size), []
    rows, width = -(-len(amounts) // columns), 6 * ((11 + 7 * columns) * size // 6)
    image = Image.new("L", (width, 6 * ((rows + 3) * pitch // 6)), 232)
    draw = ImageDraw.Draw(image)
    draw.text((size, size), "Statement of account", 30, font)
    for k, amount in enumerate(amounts):
        top, left = (k // columns + 2) * pitch, (11 + 7 * (k % columns)) * size
        if not k % columns:
            draw.text((size, top), LABELS[k // columns % len(LABELS)], 30, font)
            draw.line((size, top + 1.4 * size, width - size, top + 1.4 * size), 120, 2)
        draw.text((left, top), amount, 30, font)
        windows.append((slice(top, top + int(1.2 * size)), slice(left, left + int(draw.textlength(amount, font)))))
    return np.array(image), windows


def amounts(count, seed):
    return [f"{cents / 100:,.2f}" for cents in np.random.default_rng(seed).integers(100_000, 999_999, count)]


def signed(page, top, left, grey=50):
    """With a scrawl 180 pixels long."""
    image, t = Image.fromarray(page.copy()), np.linspace(0, 1, 200)
    points = np.c_[left + 170 * t + 12 * np.sin(40 * t), top + 20 + 18 * np.cos(37 * t) * np.sin(5 * t + 1)]
    ImageDraw.Draw(image).line([tuple(point) for point in points], grey, 3)
    return np.array(image)


def stamped(page, top, left):
    image = Image.new("L", page.shape[::-1], 255)
    draw = ImageDraw.Draw(image)
    draw.rectangle((left, top, left + 150, top + 66), outline=110, width=4)
    draw.text((left + 14, top + 4), "PAID", 110, ImageFont.load_default(50))
    return np.minimum(page, np.array(image))
