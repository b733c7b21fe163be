import pytest
from pages import sample

from docsr_cli import build_db


@pytest.fixture(scope="session")
def text_db():
    return build_db([sample("text", "examples")], scale=3, blur=0.4, noise=4)
