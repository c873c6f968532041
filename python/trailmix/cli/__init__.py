"""The ``trailmix`` command."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from trailmix.base.notices import quietly
from trailmix.base.printing import printable
from trailmix.base.version import __version__
from trailmix.results.wording import ARROW

_FAILED, _MISUSED, _INTERRUPTED = 1, 2, 130

# Each is a module of this package, with `add_options(parser)` and `run(args)`.
_COMMANDS = {
    "demo": "Run both models on simulated check-ins and simulated phone days.",
    "cluster": "Find kinds of behaviour, with a mixture of Markov chains.",
    "routines": "Find long daily routines, with the distant n-gram topic model.",
    "predict": "Apply a saved model to a new log, which is read as the model's data was.",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(_MISUSED, f"trailmix: error: {printable(message)} (see {self.prog} --help)\n")


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="trailmix", description="Find behaviour in event logs.")
    parser.add_argument("--version", action="version", version=f"trailmix {__version__}")
    commands = parser.add_subparsers(required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in argv:  # its options come from the readers, which are slow to import
            module = import_module(f"trailmix.cli.{name}")
            command.add_argument("-o", "--output", metavar="DIR", help="the folder to write to")
            module.add_options(command)
            command.set_defaults(run=module.run)
    return parser


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError) and not isinstance(error, ValueError):
        return "out of memory; use less data or a smaller model"
    expected = isinstance(error, ValueError | OSError | ImportError)
    cause = str(error) if expected else f"{type(error).__name__}: {error}"
    return " ".join([cause, *getattr(error, "__notes__", [])])


def _say(kind: str, text: str) -> None:
    print(f"trailmix: {kind}: {printable(' '.join(text.splitlines()))}", file=sys.stderr)


def _encodable(text: str, encoding: str) -> str:
    """Redirected output on Windows has no arrow, and may lack a label's letters."""
    if ARROW.encode(encoding, "ignore").decode(encoding) != ARROW:
        text = text.replace(ARROW, " -> ")
    return text.encode(encoding, "backslashreplace").decode(encoding)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. A failure prints one line and nothing else.

    It changes nothing in the process, so a program may call it, from any thread.
    """
    argv = sys.argv[1:] if argv is None else argv
    args = _parser(argv).parse_args(argv)
    try:
        with quietly() as notes:
            summary = args.run(args)
    except KeyboardInterrupt:
        _say("error", "interrupted")
        return _INTERRUPTED
    except Exception as error:
        _say("error", _cause(error))
        return _FAILED
    for note in dict.fromkeys(notes):
        _say("note", note)
    print(_encodable(summary, sys.stdout.encoding or "utf-8"), flush=True)
    return 0


def program() -> int:
    """``main``, in a process of its own."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
    try:
        try:
            return main()
        finally:
            sys.stdout.flush()  # --help leaves its text in the buffer
    except BrokenPipeError:  # as under `head`; Python would flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
