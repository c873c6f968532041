"""What the commands print, and where they write."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from trailmix.data.sequences import Sequences
from trailmix.results.wording import printable
lazy from trailmix.report.folder import fill
lazy from trailmix.report.staging import staged
lazy from trailmix.results.clusters import Clusters
lazy from trailmix.results.routines import Routines


def draft_for(folder: str | Path | None, kind: str) -> AbstractContextManager[Path | None]:
    """Enter it before the work, so that a folder that cannot be written fails at once."""
    if folder is None:
        return nullcontext()
    return staged(folder, kind)


def save(draft: Path | None, results: Clusters | Routines, title: str) -> None:
    if draft is not None:
        fill(draft, results, title)


def names_of(files: list[str]) -> str:
    return Path(files[0]).name + f" and {len(files) - 1:,} more" * (len(files) > 1)


def summary(sequences: Sequences, *parts: object) -> str:
    """What was read, then each part, without any control character that a label may hold."""
    texts: Iterable[str] = map(str, (sequences, *parts))
    return "\n".join(map(printable, "\n\n".join(filter(None, texts)).split("\n")))


def written(folder: str | Path | None) -> str:
    if folder is None:
        return "Add -o DIR to write the report, the tables and the model."
    return f"Wrote {Path(folder, 'report.html')}, with the tables and model.npz beside it."
