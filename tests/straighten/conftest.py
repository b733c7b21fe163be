import cv2
import pytest

from tools.photograph import compose_sheet, photograph


@pytest.fixture(scope="session")
def sheet():
    """A straight page, 742 pixels high."""
    return cv2.resize(compose_sheet(), (525, 742), interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="session")
def photo():
    """A curled sheet on a desk, and the place on the sheet that each pixel shows."""
    return photograph(compose_sheet(), rows=800)
