"""The `latentcheck` command."""

import signal
import sys

from . import _native


def main() -> int:
    """Run the command line, which Ctrl-C ends at once, as it does any program."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["latentcheck", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
