"""What a user has said about a fitted model, which is saved beside its parameters."""

from dataclasses import dataclass
from typing import Any, Self

from trailmix.base.printing import valid_unicode
from trailmix.data.labels import Label


@dataclass(frozen=True)
class Annotations:
    """The words for a model's groups, which are its clusters or its routines.

    Attributes:
        names: A name for each group. None leaves them to be suggested from the data.
        descriptions: A sentence for each group, or None where the user gave none. A suggested
            sentence is never kept, because it quotes figures of the data at hand.
        goals: The states whose chance of being reached is reported.
    """

    names: tuple[str, ...] | None = None
    descriptions: tuple[str | None, ...] | None = None
    goals: tuple[Label, ...] | None = None

    def __post_init__(self) -> None:
        for field, values in vars(self).items():
            if values is not None:
                valid = (valid_unicode(v) if isinstance(v, str) else v for v in values)
                object.__setattr__(self, field, tuple(valid))

    @classmethod
    def from_json(cls, saved: dict[str, Any], n_groups: int) -> Self:
        """Raises ValueError unless ``saved`` suits a model of ``n_groups`` groups."""
        return cls(
            names=_checked_list(saved, "names", (str,), n_groups),
            descriptions=_checked_list(saved, "descriptions", (str, type(None)), n_groups),
            goals=_checked_list(saved, "goals", (str, int), length=None),
        )


def _checked_list(
    saved: dict[str, Any], key: str, types: tuple[type, ...], length: int | None
) -> tuple[Any, ...] | None:
    values = saved[key]
    if values is None:
        return None
    if not isinstance(values, list) or not all(isinstance(value, types) for value in values):
        raise ValueError(f"its {key} are not a list of labels")
    if length is not None and len(values) != length:
        raise ValueError(f"it has {len(values)} {key}, not {length}")
    return tuple(values)
