"""``python -m trailmix``."""

import sys

from trailmix.cli import main

if __name__ == "__main__":
    sys.exit(main())
