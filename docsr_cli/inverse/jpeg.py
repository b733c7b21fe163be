"""Finding JPEG damage from the pixels alone, so that it does not matter how a page was stored or turned."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from docsr_cli.image.grid import Plane

BLOCK = 8
CLEAR_LEAD = 0.93  # the true grid must score below this share of every other; higher mistakes ruled lines for blocks
_DCT = np.cos(np.pi * np.outer(np.arange(BLOCK), np.arange(BLOCK) + 0.5) / BLOCK).astype(np.float32) / 2


def block_origin(crops: Plane) -> tuple[int, int] | None:
    """Where JPEG's blocks start in these crops of a page, or None if it shows none.

    The crops start on multiples of `BLOCK`. Quantisation leaves most DCT coefficients at zero, but
    only on the grid that the encoder used.
    """
    rows, columns = ((side - BLOCK + 1) // BLOCK * BLOCK for side in crops.shape[1:])
    if min(rows, columns) < 2 * BLOCK:
        return None
    blocks = sliding_window_view(crops, (BLOCK, BLOCK), (1, 2))[:, :rows, :columns]
    coefficients = blocks.reshape(-1, BLOCK**2) @ np.kron(_DCT[1:], _DCT[1:]).T
    busy = np.minimum(np.abs(coefficients), 3).sum(1)
    scores = busy.reshape(-1, BLOCK, columns // BLOCK, BLOCK).sum((0, 2))
    best, second = np.sort(scores, None)[:2]
    if best >= CLEAR_LEAD * second or second < coefficients.size / BLOCK**2 / 100:
        return None
    return divmod(int(scores.argmin()), BLOCK)
