"""The ``trailmix`` command."""

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from trailmix import __version__
from trailmix.cli import demo, fitting, predict
from trailmix.results.wording import ARROW, printable

_FAILED, _MISUSED, _INTERRUPTED = 1, 2, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(_MISUSED, f"trailmix: error: {printable(message)} (see {self.prog} --help)\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="trailmix", description="Find behaviour in event logs.")
    parser.add_argument("--version", action="version", version=f"trailmix {__version__}")
    commands = parser.add_subparsers(required=True)
    for name, add_options, run in (
        ("demo", demo.add_options, demo.run),
        ("cluster", fitting.add_cluster_options, fitting.cluster),
        ("routines", fitting.add_routine_options, fitting.routines),
        ("predict", predict.add_options, predict.run),
    ):
        command = commands.add_parser(
            name, help=run.__doc__, description=run.__doc__, allow_abbrev=False
        )
        command.add_argument("-o", "--output", metavar="DIR", help="the folder to write to")
        add_options(command)
        command.set_defaults(run=run)
    return parser


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError) and not isinstance(error, ValueError):
        return "out of memory; use less data or a smaller model"
    expected = isinstance(error, ValueError | OSError | ImportError)
    return str(error) if expected else f"{type(error).__name__}: {error}"


def _say(kind: str, text: str) -> None:
    print(f"trailmix: {kind}: {printable(' '.join(text.splitlines()))}", file=sys.stderr)


def _encodable(text: str, encoding: str) -> str:
    """Redirected output on Windows has no arrow, and may lack a label's letters."""
    if ARROW.encode(encoding, "ignore").decode(encoding) != ARROW:
        text = text.replace(ARROW, " -> ")
    return text.encode(encoding, "backslashreplace").decode(encoding)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. A failure prints one line and nothing else."""
    args = _parser().parse_args(argv)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
            summary = args.run(args)
    except KeyboardInterrupt:
        _say("error", "interrupted")
        return _INTERRUPTED
    except Exception as error:
        _say("error", _cause(error))
        return _FAILED
    finally:
        signal.signal(signal.SIGTERM, before)
    for note in dict.fromkeys(str(note.message) for note in notes):
        _say("note", note)
    try:
        print(_encodable(summary, sys.stdout.encoding or "utf-8"), flush=True)
    except BrokenPipeError:  # as under `head`; Python would flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
