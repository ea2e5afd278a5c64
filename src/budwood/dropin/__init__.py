"""Commands with the names, flags and files of SEPP, UPP, PASTA and TIPP3."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module

from budwood.cli.faults import run_guarded
from budwood.cli.terminal import reporting

MODULES = {
    "run_sepp.py": "sepp",
    "run-sepp.sh": "sepp_package",
    "run_upp.py": "upp",
    "run_pasta.py": "pasta",
    "run_tipp3.py": "tipp3",
}


def main(program: str, arguments: Sequence[str] | None = None) -> int:
    """Run one of `MODULES`, and return its exit status."""

    def command(words: list[str]) -> int:
        module = import_module(f"{__name__}.{MODULES[program]}")  # NumPy must come after tuning.
        with reporting(quiet=False) as progress:
            module.run(words, progress)
        return 0

    return run_guarded(f"{program} (budwood)", command, arguments)


run_sepp = partial(main, "run_sepp.py")
run_sepp_sh = partial(main, "run-sepp.sh")
run_upp = partial(main, "run_upp.py")
run_pasta = partial(main, "run_pasta.py")
run_tipp3 = partial(main, "run_tipp3.py")
