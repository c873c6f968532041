"""``python -m trailmix``."""

import sys

from trailmix.cli import program

if __name__ == "__main__":
    sys.exit(program())
