import re

import pytest
from world import budwood


def help_of(command, capsys):
    assert budwood(*command.split(), "--help") == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("command", ["place", "profile", "build"])
def test_a_reference_model_names_every_kind_of_file(command, capsys):
    words = " ".join(re.findall(r"\w+", help_of(command, capsys)))
    assert "a partition file or a PAML matrix" in words


@pytest.mark.parametrize("command", ["place", "report"])
def test_input_comes_first_and_running_last(command, capsys):
    text = help_of(command, capsys)
    assert text.index("--output") < text.index("--taxonomy") < text.index(" Running ")
