"""`python -m swale` is the `swale` command."""

import sys

from swale.cli import main

if __name__ == "__main__":
    sys.exit(main())
