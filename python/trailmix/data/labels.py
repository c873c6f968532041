"""Labels (states and users): what counts as one, their order, and their integer codes."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trailmix import _core
from trailmix.base.printing import valid_unicode

type Label = str | int
type Codes = NDArray[np.int32]
GAP = -1


def is_missing(value: object) -> bool:
    """None, an empty string, NaN, NaT and pandas' NA."""
    if value is None or isinstance(value, str):
        return not value
    if isinstance(value, float | np.floating | np.datetime64):
        return bool(np.isnan(value))
    return type(value).__name__ in ("NAType", "NaTType")


def as_label(value: object, what: str) -> Label | None:
    """A plain string or integer, or None for a missing value."""
    if is_missing(value):
        return None
    if isinstance(value, str):
        return valid_unicode(str.__str__(value))
    # Whole floats are integers that shared an array with a NaN.
    if isinstance(value, Real | np.bool_) and abs(value) != np.inf and value % 1 == 0:
        return int(value)  # type: ignore[arg-type]
    raise ValueError(f"{what} must be strings or integers, not {value!r}; convert them with str()")


def in_order(labels: Iterable[Label]) -> list[Label]:
    """Integers, then strings of digits by their value, then other strings alphabetically."""
    labels = list(labels)
    texts = [label for label in labels if isinstance(label, str)]
    # A file's name may hold lone surrogates, which strict UTF-8 refuses.
    order = _core.order_labels([text.encode("utf-8", "surrogatepass") for text in texts])
    integers = sorted(label for label in labels if not isinstance(label, str))
    return [*integers, *(texts[i] for i in order.tolist())]


def code_table(
    labels: Iterable[Label | None], alphabet: Sequence[Label] | Mapping[Label, int]
) -> Codes:
    """Each label's code in ``alphabet``, then GAP: indexing it recodes, and keeps gaps as gaps."""
    code_of: Mapping[Any, int] = (
        alphabet
        if isinstance(alphabet, Mapping)
        else {label: code for code, label in enumerate(alphabet)}
    )
    return np.array([*(code_of.get(label, GAP) for label in labels), GAP], np.int32)


def encode(values: Sequence[Any] | NDArray[Any], what: str) -> tuple[Codes, list[Label]]:
    """Codes into the distinct labels, which come in order. A missing value has code GAP."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        distinct: Any = np.unique(values)
        codes = np.searchsorted(distinct, values)
    else:
        values = values.tolist() if isinstance(values, np.ndarray) else values
        try:
            distinct = {value: code for code, value in enumerate(dict.fromkeys(values))}
        except TypeError as error:
            raise ValueError(f"{what} must be strings or integers ({error})") from None
        codes = np.fromiter(map(distinct.__getitem__, values), np.int32, len(values))
    labels = [as_label(value, what) for value in distinct]
    alphabet = in_order({label for label in labels if label is not None})
    return code_table(labels, alphabet)[codes], alphabet


def label_array(labels: Sequence[Label | None]) -> NDArray[Any]:
    """int64 where that holds every label, and otherwise objects."""
    if all(type(label) is int and abs(label) < 2**63 for label in labels):
        return np.array(labels, np.int64)
    return np.array(labels, object)
