"""An attribute of the sequences, summed up by the cluster or routine that each is assigned to."""

import re
from collections.abc import Iterable
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trailmix.base.arguments import whole_number
from trailmix.base.printing import printable
from trailmix.base.tables import text_table
from trailmix.data.sequences import Sequences
from trailmix.mixture.states import Floats, Indices
from trailmix.results import periods
from trailmix.results.intervals import Levels
from trailmix.results.wording import percent

MISSING, OTHER = "<missing>", "<other>"
N_LEVELS = 20  # as many as fit on a page
# With more levels than this, a column is more likely to hold ids or free text than kinds.
_MODEST_LEVELS = 100
# Readers make these to say where a sequence was cut. They describe no member.
_READERS_OWN = ("session", "date", "start")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d|$)")
_SECOND = np.timedelta64(1, "s")


def modest_attributes(sequences: Sequences) -> list[str]:
    """The attributes that are worth a table unasked: numbers, dates, and labels of few levels."""
    names = [name for name in sequences.attributes if name not in _READERS_OWN]
    return [name for name in names if _is_modest(attribute_values(sequences, name), sequences)]


def _is_modest(values: NDArray[Any], sequences: Sequences) -> bool:
    if values.dtype != object:
        return True
    codes, distinct = pd.factorize(values)
    if len(distinct) > _MODEST_LEVELS:
        return False
    # A label of its own for each user is a name, which a report must not give away unasked.
    groups = sequences.groups()
    if len(distinct) != groups.max() + 1:
        return True
    return len(np.unique(groups * (len(distinct) + 1) + codes)) > len(distinct)


def profile(
    sequences: Sequences,
    assignment: Indices,
    index: pd.Index[int],
    attribute: str,
    n: int = N_LEVELS,
    as_levels: bool = False,
) -> pd.DataFrame:
    """The table of ``Clusters.profile_by``, for any division of the sequences.

    Args:
        sequences: They hold the attribute, the weights and the users.
        assignment: Each sequence's position in ``index``, or -1 to leave it out.
        index: The clusters or routines. Its name heads their column.
        attribute, n, as_levels: As in ``Clusters.profile_by``.
    """
    n = whole_number("n", n, 1)
    values = attribute_values(sequences, attribute)
    members = Levels(sequences, assignment, len(index))
    if values.dtype.kind in "iufm" and not as_levels:
        return _of_number(members, values).set_axis(index)
    level, labels = _levels(values, members.weights, n)
    share, low, high = members.shares(level, len(labels))
    counts = np.bincount(members.level * len(labels) + level, members.weights, share.size)
    columns = {
        "level": pd.Series(np.tile(labels, len(index)), dtype=object),
        "count": counts,
        "share": share.ravel(),
        "low": low.ravel(),
        "high": high.ravel(),
    }
    return pd.DataFrame(columns).set_axis(index.repeat(len(labels)))


def attribute_values(sequences: Sequences, attribute: str) -> NDArray[Any]:
    if not isinstance(attribute, str) or attribute not in sequences.attributes:
        known = ", ".join(map(repr, sequences.attributes)) or "none"
        raise ValueError(
            f"there is no attribute {attribute!r}; these sequences have {known}. "
            "To keep a column, name it in the reader's attributes="
        )
    values = sequences.attributes[attribute]
    if values.dtype != object:
        return values
    if not set(map(type, values)) <= {str, int, NoneType}:  # lists, say, count by their text
        values = np.array([None if value is None else str(value) for value in values], object)
    return _dates_if_written_so(values)


def attribute_levels(sequences: Sequences, attribute: str) -> tuple[Indices, NDArray[np.object_]]:
    """Each sequence's level, and the labels of the levels, of which none is pooled."""
    values = attribute_values(sequences, attribute)
    n = N_LEVELS if values.dtype.kind == "M" else len(values)  # dates are gathered into periods
    return _levels(values, sequences.effective_weights(), n)


def _dates_if_written_so(labels: NDArray[Any]) -> NDArray[Any]:
    """Readers keep a column of dates as text. If all start like 2024-03-01, give the days."""
    first = next((label for label in labels if label is not None), None)
    if not _ISO_DATE.match(str(first)):
        return labels
    codes, distinct = pd.factorize(labels)
    texts = [str(label)[: len("2024-03-01")] for label in distinct]
    days = pd.to_datetime(texts, format="%Y-%m-%d", errors="coerce").to_numpy("M8[D]")
    if np.isnat(days).any():
        return labels
    return np.asarray(np.append(days, np.datetime64("NaT", "D"))[codes])


def _of_number(members: Levels, values: NDArray[Any]) -> pd.DataFrame:
    """Means and sums of the values that are known. Durations are counted in seconds."""
    numbers = values / _SECOND if values.dtype.kind == "m" else values.astype(float)
    known = np.isfinite(numbers)
    mean, low, high = members.mean(np.where(known, numbers, np.nan))

    def summed(terms: NDArray[Any]) -> Floats:
        return np.asarray(np.bincount(members.level, members.weights * terms, members.n_levels))

    columns = {
        "count": summed(known),
        "missing": summed(~known),
        "mean": mean,
        "low": low,
        "high": high,
        "sum": summed(np.where(known, numbers, 0)),
    }
    return pd.DataFrame(columns)


def _levels(values: NDArray[Any], weights: Floats, n: int) -> tuple[Indices, NDArray[np.object_]]:
    """Each sequence's level, and the labels: the n heaviest, then the others, then the missing."""
    if values.dtype.kind == "M":
        period = periods.shortest_period(values, n)
        codes, days = pd.factorize(periods.first_days(values, period), sort=True)
        distinct = np.datetime_as_string(days, periods.UNITS[period])
    else:
        codes, distinct = pd.factorize(values, sort=values.dtype != object)
    is_missing = codes < 0
    totals = np.bincount(codes[~is_missing], weights[~is_missing], len(distinct))
    shown = np.argsort(-totals, kind="stable")[:n]
    if values.dtype != object:
        shown.sort()  # numbers and dates keep their own order

    labels: list[object] = [_plain(label) for label in distinct[shown].tolist()]
    level_of_code = np.full(len(distinct) + 1, len(shown))
    level_of_code[shown] = np.arange(len(shown))
    if len(shown) < len(distinct):
        labels.append(OTHER)
    if is_missing.any():
        level_of_code[-1] = len(labels)
        labels.append(MISSING)
    return level_of_code[codes], np.fromiter(labels, object, len(labels))


def _plain(label: object) -> object:
    """Readers hold every number as a float, but a code such as 3 should not read 3.0."""
    return int(label) if isinstance(label, float) and label.is_integer() else label


def as_text(attribute: str, table: pd.DataFrame) -> str:
    """A profile for a terminal."""
    cells = table.reset_index()
    for name in cells.select_dtypes(float):
        is_share = "level" in table and name != "count"
        cells[name] = cells[name].map(percent if is_share else _number, na_action="ignore")
    body = text_table(cells.astype(object).fillna("-"), left=2 if "level" in table else 1)
    return f"By {printable(attribute)}, with 95% limits\n{body}"


def _number(value: float) -> str:
    """Four significant digits, or all those before the point."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def stacked(profiles: Iterable[tuple[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Named profiles as two tables, one of levels and one of numbers, where there are any."""
    kinds: dict[str, dict[str, pd.DataFrame]] = {}
    for name, table in profiles:
        kind = "profile_levels" if "level" in table else "profile_numbers"
        kinds.setdefault(kind, {})[name] = table
    return {kind: pd.concat(tables, names=["attribute"]) for kind, tables in kinds.items()}
