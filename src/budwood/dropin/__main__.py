"""`python -m budwood.dropin run_sepp.py ...`, for where the original comes first on PATH."""

import sys

from budwood.cli.faults import BAD_INPUT
from budwood.dropin import MODULES, main

if __name__ == "__main__":
    program = sys.argv.pop(1) if sys.argv[1:] else ""
    if program not in MODULES:
        print(f"usage: python -m budwood.dropin {{{','.join(MODULES)}}} ...", file=sys.stderr)
        sys.exit(BAD_INPUT)
    sys.exit(main(program))
