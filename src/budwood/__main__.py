"""`python -m budwood`."""

import sys

from budwood.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
