"""What users pass to Sequences, turned into checked arrays."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trailmix.base.printing import valid_unicode
from trailmix.data.labels import GAP, Codes, Label, as_label, is_missing, label_array

_NOT_SEQUENCES = (str, bytes, Mapping, Set)
MAX_COPIES = 2**53  # in all; floats hold every whole number up to this


def read_only[T: np.generic](array: NDArray[T]) -> NDArray[T]:
    view = array.view()
    view.flags.writeable = False
    return view


def flattened(sequences: Any) -> tuple[list[Any] | NDArray[Any], NDArray[np.int64]]:
    """All labels end to end, and the offsets of the sequences among them."""
    if hasattr(sequences, "columns"):
        raise ValueError(
            "sequences must be lists of labels, not a data frame; use read_events for one row an "
            "event, or read_wide for one row a sequence"
        )
    if isinstance(sequences, np.ndarray) and sequences.ndim == 2:
        if np.ma.isMaskedArray(sequences):
            return flattened(sequences.tolist())
        count, length = sequences.shape
        return np.asarray(sequences).ravel(), np.arange(count + 1) * length
    if isinstance(sequences, _NOT_SEQUENCES) or not np.iterable(sequences):
        raise ValueError(
            f"sequences must be a list of lists of labels, not a {type(sequences).__name__}; "
            "for a file, use read_events or read_lines"
        )
    rows = list(sequences)
    for kind in set(map(type, rows)):
        if issubclass(kind, _NOT_SEQUENCES) or not issubclass(kind, Iterable):
            example = next(row for row in rows if type(row) is kind)
            raise ValueError(
                f"each sequence must be a list of labels, not {example!r:.60}; write [[...]] for "
                "a single sequence, and split strings into labels first"
            )
    rows = [row if type(row) is list else _as_list(row) for row in rows]
    return list(chain.from_iterable(rows)), np.cumsum([0, *map(len, rows)])


def _as_list(row: Any) -> list[Any]:
    return list(row.tolist() if isinstance(row, np.ndarray) else row)


def checked_states(states: Iterable[object]) -> list[Label]:
    if isinstance(states, str | Set) or not np.iterable(states):
        raise ValueError(f"states must be a list of labels, not {states!r:.60}")
    given = [as_label(state, "states") for state in states]
    labels = [label for label in given if label is not None]
    if len(labels) < len(given):
        raise ValueError("states must not hold None, NaN or '', which mark gaps")
    if len(set(labels)) < len(labels):
        raise ValueError(f"states holds {Counter(labels).most_common(1)[0][0]!r} more than once")
    return labels


def _integers(name: str, values: ArrayLike) -> NDArray[Any]:
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ValueError(
            f"{name} must be a flat array of integers, not {array.dtype} of shape {array.shape}"
        )
    return array


def checked_codes(codes: ArrayLike, n_states: int) -> Codes:
    array = _integers("codes", codes)
    for extreme in (array.min(), array.max()) if array.size else ():
        if not GAP <= extreme < n_states:
            raise ValueError(
                f"codes must be from -1 (a gap) to {n_states - 1}, as there are {n_states} "
                f"states, but one is {extreme}"
            )
    return np.array(array, np.int32)


def checked_offsets(offsets: ArrayLike, n_codes: int) -> NDArray[np.int64]:
    array = _integers("offsets", offsets).astype(np.int64)
    if not array.size or array[0] != 0 or array[-1] != n_codes or (array[1:] < array[:-1]).any():
        raise ValueError(
            f"offsets must rise from 0 to the number of codes ({n_codes:,}), with one more entry "
            f"than there are sequences, not {np.array2string(array, threshold=8)}"
        )
    return array


def _one_each(name: str, values: Any, count: int) -> NDArray[Any]:
    """A copy as an array. Lists become objects, so that NumPy does not turn 7 into '7'."""
    array = np.asarray(values).copy() if hasattr(values, "dtype") else np.array(values, object)
    if array.shape != (count,):
        raise ValueError(
            f"{name} must have one value for each of the {count:,} sequences, "
            f"not shape {array.shape}"
        )
    return array


def _are_valid_unicode(texts: Iterable[str]) -> bool:
    joined = "".join(texts)
    return valid_unicode(joined) == joined


def checked_users(users: ArrayLike, count: int) -> NDArray[Any]:
    array = _one_each("users", users, count)
    if array.dtype.kind == "i":
        return array.astype(np.int64, copy=False)
    labels = array.tolist()
    if set(map(type, labels)) == {str} and all(labels) and _are_valid_unicode(labels):
        return array.astype(object, copy=False)
    labels = [as_label(user, "users") for user in labels]
    if None in labels:
        raise ValueError(f"users has no value for sequence {labels.index(None)}")
    return label_array(labels)


def _amounts(name: str, values: ArrayLike, count: int) -> NDArray[np.float64]:
    given = _one_each(name, values, count)
    try:
        array = given.astype(np.float64, casting="unsafe" if given.dtype == object else "same_kind")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be numbers ({error})") from None
    if (bad := np.flatnonzero(~np.isfinite(array) | (array < 0))).size:
        raise ValueError(
            f"{name} must be finite and at least 0, but sequence {bad[0]} has {array[bad[0]]}"
        )
    return array


def checked_weights(weights: ArrayLike | None, count: int) -> NDArray[np.float64]:
    return np.ones(count) if weights is None else _amounts("weights", weights, count)


def checked_counts(counts: ArrayLike | None, count: int) -> NDArray[np.int64]:
    if counts is None:
        return np.ones(count, np.int64)
    array = _amounts("counts", counts, count)
    fractional = np.flatnonzero(array != np.floor(array))
    if fractional.size:
        raise ValueError(
            f"counts must be whole numbers, but sequence {fractional[0]} has "
            f"{array[fractional[0]]}; for sampling weights, pass weights="
        )
    if array.max(initial=0) > MAX_COPIES or array.sum() > MAX_COPIES:
        raise ValueError(
            f"counts must add up to at most {MAX_COPIES:.0e}, but one is {array.max():g}"
        )
    return array.astype(np.int64)


def checked_flags(name: str, flags: ArrayLike | None, count: int) -> NDArray[np.bool_]:
    """True or False for each sequence. None means False for all."""
    if flags is None:
        return np.zeros(count, bool)
    array = np.asarray(flags)
    if array.shape != (count,):
        raise ValueError(
            f"{name} must have one value for each of the {count:,} sequences, "
            f"not the shape {array.shape}"
        )
    if array.dtype != bool:
        for value in set(array.tolist()):
            if is_missing(value) or value not in (0, 1):
                raise ValueError(f"{name} must hold True or False, not {value!r:.60}")
    return array.astype(bool)


def checked_step_labels(
    labels: Iterable[object] | None, offsets: NDArray[np.int64]
) -> tuple[str, ...] | None:
    if labels is None:
        return None
    if isinstance(labels, str | Set) or not np.iterable(labels):
        raise ValueError(f"step_labels must be a list of names, not {labels!r:.60}")
    names = tuple(map(str, labels))
    longest = int(np.diff(offsets).max(initial=0))
    if len(names) < longest:
        raise ValueError(
            f"step_labels must name all {longest:,} steps of the longest sequence, "
            f"not only {len(names):,}"
        )
    return names


def checked_attributes(attributes: Any, count: int) -> dict[str, NDArray[Any]]:
    """Numbers (NaN if missing), booleans, dates, or objects (None if missing), by name."""
    if hasattr(attributes, "columns"):
        names = getattr(attributes, "column_names", attributes.columns)
        attributes = {name: attributes[name] for name in names}
    if not isinstance(attributes, Mapping):
        raise ValueError(
            f"attributes must be a dict of columns or a data frame, not {attributes!r:.60}"
        )
    return {
        valid_unicode(str(name)): _attribute(_one_each(f"attribute {name!r}", values, count))
        for name, values in attributes.items()
    }


def _attribute(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind in "biufMm":
        return array
    values = array.tolist()
    kinds = set(map(type, values))
    is_text = kinds <= {str, type(None)}
    if not is_text or "" in values or not _are_valid_unicode(filter(None, values)):
        values = [None if is_missing(value) else value for value in values]
        values = [valid_unicode(value) if isinstance(value, str) else value for value in values]
        kinds = set(map(type, values))
    present = kinds - {type(None)}
    if present and all(issubclass(kind, Real | np.bool_ | np.datetime64) for kind in present):
        if present == kinds:
            return np.array(values)
        return np.array(values, "datetime64" if np.datetime64 in present else np.float64)
    return np.fromiter(values, object, len(values))
