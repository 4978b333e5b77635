"""`python -m stepdensity`."""

import sys

from stepdensity.cli import script

if __name__ == "__main__":
    sys.exit(script())
