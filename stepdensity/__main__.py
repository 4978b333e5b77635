"""`python -m stepdensity`."""

import sys

from stepdensity.cli import main

if __name__ == "__main__":
    sys.exit(main())
