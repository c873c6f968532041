"""Everything about one result, in one folder."""

import copy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from trailmix.base.files import PathLike
from trailmix.report.page import require_results, write_report
from trailmix.report.spreadsheets import write_tables
from trailmix.report.staging import staged
from trailmix.results.clusters import Clusters
from trailmix.results.routines import Routines


def write_results(results: Clusters | Routines, folder: PathLike, title: str | None = None) -> None:
    """Write ``report.html``, ``model.npz`` and a CSV file for each table.

    They replace an earlier result in the folder, whole or not at all. Other files are kept, as
    are those that have changed since and those that the sequences were read from. The model is
    saved with the names that the report shows, so predictions use the same ones.

    Args:
        results: ``Clusters`` or ``Routines``.
        folder: Where to write. It is made if it does not exist.
        title: The report's heading.

    Raises:
        FileExistsError: If a file that is kept has the name of an output. Nothing is written.

    Example:
        >>> tm.write_results(tm.Clusters(model, weeks), "results")
    """
    inputs = require_results(results).sequences._files
    with staged(folder, "results", inputs) as draft:
        fill(draft, results, title)


def fill(draft: Path, results: Clusters | Routines, title: str | None) -> None:
    """Write the files of ``write_results`` into an empty folder."""
    with ThreadPoolExecutor(1) as aside:  # DuckDB writes while Python draws
        writing = aside.submit(write_tables, results.tables(), draft)
        write_report(results, draft / "report.html", title)
        named = copy.copy(results.model)
        named._annotate(names=tuple(results.names))
        named.save(draft / "model.npz")
        writing.result()
