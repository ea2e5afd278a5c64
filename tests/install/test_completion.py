import shutil
import subprocess

import pytest
from world import budwood

ASK = {
    "bash": "source {script}; COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); "
    "COMP_LINE='{line}'; COMP_POINT=${{#COMP_LINE}}; _budwood; echo ${{COMPREPLY[@]}}",
    "fish": "source {script}; complete --do-complete '{line}' | string replace -r '\\t.*' ''",
}


@pytest.fixture
def script(tmp_path, capsys):
    def write(shell):
        if not shutil.which(shell):
            pytest.skip(f"{shell} is not installed")
        assert budwood("completion", shell) == 0
        (tmp_path / shell).write_text(capsys.readouterr().out)
        return tmp_path / shell

    return write


@pytest.mark.parametrize("shell", ASK)
def test_commands_options_and_choices_are_completed(script, shell):
    path = script(shell)
    for line, expected in {
        "budwood prof": "profile",
        "budwood tree infer --outg": "--outgroup",
        "budwood tree infer --method pars": "parsimony",
    }.items():
        question = ASK[shell].format(script=path, line=line)
        assert subprocess.check_output([shell, "-c", question], text=True).split() == [expected]


def test_the_script_for_zsh_is_valid(script):
    path = script("zsh")
    assert "--outgroup" in path.read_text()
    subprocess.run(["zsh", "-n", path], check=True)
