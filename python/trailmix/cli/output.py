"""What the commands print, and where they write."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from trailmix.base.notices import quietly
from trailmix.base.printing import printable, printable_lines
from trailmix.data.sequences import Sequences
from trailmix.io.folders import files_on_disk
lazy from trailmix.forecast import Forecaster
lazy from trailmix.report.folder import fill
lazy from trailmix.report.staging import staged
lazy from trailmix.results.clusters import Clusters
lazy from trailmix.results.routines import Routines
lazy from trailmix.results.wording import paragraph


def draft_for(
    folder: str | Path | None, kind: str, sources: Sequence[str] = ()
) -> AbstractContextManager[Path | None]:
    """Enter it before the work, so that a folder that cannot be written fails at once.

    ``sources`` are the files, folders and globs that the command reads, which must survive it.
    """
    if folder is None:
        return nullcontext()
    return staged(folder, kind, files_on_disk(list(sources)) if sources else ())


def save(draft: Path | None, results: Clusters | Routines, title: str) -> None:
    """Write the results. A model of clusters gets what ``trailmix predict`` needs to forecast."""
    if draft is None:
        return
    if isinstance(results, Clusters):
        with quietly():  # they were given once
            forecaster = Forecaster(results.model).fit(results.sequences)
        forecaster._attach_to(results.model)
    fill(draft, results, title)


def names_of(files: list[str]) -> str:
    return Path(files[0]).name + f" and {len(files) - 1:,} more" * (len(files) > 1)


def summary(sequences: Sequences, *parts: object) -> str:
    """What was read, then each part, without any control character that a label may hold."""
    texts: Iterable[str] = map(str, (sequences, *parts))
    return printable_lines("\n\n".join(filter(None, texts)))


def unusual(clusters: Clusters, n: int | None) -> str:
    """The text for ``--unusual``, which is empty without it."""
    if n is None:
        return ""
    lines = ["The most unusual sequences"]
    for row in clusters.unusual(n).reset_index().to_dict("records"):
        whose = "" if clusters.sequences.users is None else f" of {row['user']}"
        text = f"Sequence {row['sequence']}{whose}. {row['reason']}"
        lines.append(paragraph(text, f"{row['surprise']:>7.1f}  "))
    return "\n".join(lines)


def written(folder: str | Path | None) -> str:
    if folder is None:
        return "Add -o DIR to write the report, the tables and the model."
    report = printable(Path(folder, "report.html"))
    return f"Wrote {report}, with the tables and model.npz beside it."
