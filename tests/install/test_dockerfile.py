import re
from pathlib import Path


def test_no_platform_argument_is_declared_before_the_first_stage():
    """BuildKit sets them, and such a declaration empties them."""
    preamble = (Path(__file__).parents[2] / "Dockerfile").read_text().partition("\nFROM ")[0]
    assert not re.findall(r"^ARG (?:TARGET|BUILD)\w+", preamble, re.MULTILINE)
