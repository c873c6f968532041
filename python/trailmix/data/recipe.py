"""How sequences were read, as a value that can be saved with a model.

``io/recording.py`` makes recipes, and ``io/replaying.py`` follows them.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Self

from trailmix.base.printing import printable
from trailmix.data.checks import checked_states


class Unstored(Enum):
    """Stands in for an argument that is code, such as a function in ``where``."""

    VALUE = "unstored"

    def __repr__(self) -> str:
        return "<not stored>"


UNSTORED = Unstored.VALUE


@dataclass(frozen=True, repr=False)
class Step:
    """One call of a reader. Its values are held as JSON text, which nothing can change."""

    reader: str
    _options: str
    _findings: str

    @classmethod
    def of(cls, reader: str, options: Mapping[str, Any], findings: Mapping[str, Any]) -> Self:
        """Values are None, booleans, numbers, text, UNSTORED, or lists, dicts and slices."""
        return cls(reader, _as_text(options), _as_text(findings))

    @property
    def options(self) -> dict[str, Any]:
        """The reader's arguments by name, defaults included."""
        return _decoded_by_name(json.loads(self._options))

    @property
    def findings(self) -> dict[str, Any]:
        """What the reader learnt from the data, such as its ``states`` and ``date_order``."""
        return _decoded_by_name(json.loads(self._findings))

    def __repr__(self) -> str:
        options = self.options.items()
        shown = [f"{name}={value!r:.80}" for name, value in options if value is not None]
        return printable(f"{self.reader}({', '.join(shown)})")


@dataclass(frozen=True, repr=False)
class Recipe:
    """The calls that turned a source into sequences: one reader, or places and then days.

    Example:
        >>> weeks = tm.read_events("may.csv", user="id", time="at", state="page", period="week")
        >>> weeks.recipe.options["period"]
        'week'
        >>> june = trailmix.io.replay(weeks.recipe, "june.csv")
    """

    steps: tuple[Step, ...]

    @property
    def readers(self) -> tuple[str, ...]:
        """The names of the readers, in the order in which they ran."""
        return tuple(step.reader for step in self.steps)

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of all steps. Of two with one name, the earlier step's is given."""
        options: dict[str, Any] = {}
        for step in self.steps:
            for name, value in step.options.items():
                options.setdefault(name, value)
        return options

    def __repr__(self) -> str:
        return f"Recipe: {', then '.join(map(repr, self.steps))}"

    def to_json(self) -> dict[str, Any]:
        """The recipe as plain data, which ``json.dumps`` takes."""
        steps = [
            {
                "reader": step.reader,
                "options": json.loads(step._options),
                "findings": json.loads(step._findings),
            }
            for step in self.steps
        ]
        return {"steps": steps}

    @classmethod
    def from_json(cls, data: object) -> Self:
        """The recipe that ``to_json`` described. It runs no code, whoever wrote ``data``.

        Raises:
            ValueError: If ``data`` is not a recipe. The names of readers and of their arguments
                are checked when the recipe is followed.
        """
        try:
            match data:
                case {"steps": [_, *_] as steps}:
                    return cls(tuple(map(_checked_step, steps)))
            raise ValueError("it has no steps")
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the recipe is damaged: {error}") from None


def _checked_step(data: object) -> Step:
    match data:
        case {"reader": str(reader), "options": dict(options), "findings": dict(findings)}:
            findings = _decoded_by_name(findings)
            for name in ("states", "spellings"):
                checked_states(findings.get(name, []))
            return Step.of(reader, _decoded_by_name(options), findings)
    raise ValueError("a step must have a reader, options and findings")


def _as_text(values: Mapping[str, Any]) -> str:
    return json.dumps({name: _encoded(values[name]) for name in sorted(values)})


def _decoded_by_name(data: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(name): _decoded(value) for name, value in data.items()}


def _encoded(value: Any) -> Any:
    """What JSON lacks becomes an object whose one key names the type."""
    match value:
        case str() | int() | None:
            return value
        case list():
            return [_encoded(item) for item in value]
        case dict():  # JSON's own keys can only be text
            return {"dict": [[_encoded(key), _encoded(item)] for key, item in value.items()]}
        case slice():
            return {"slice": _encoded([value.start, value.stop, value.step])}
        case float():
            return value if math.isfinite(value) else {"float": str(value)}
    return {"unstored": True}


def _decoded(data: Any) -> Any:
    match data:
        case str() | int() | float() | None:
            return data
        case list():
            return [_decoded(item) for item in data]
        case {"dict": list(pairs)}:
            return dict(map(_decoded_pair, pairs))
        case {"slice": [start, stop, int() | None as step]}:
            return slice(_decoded(start), _decoded(stop), step)
        case {"float": "inf" | "-inf" | "nan" as text}:
            return float(text)
        case {"unstored": True}:
            return UNSTORED
    raise ValueError(f"{data!r:.60} is not a value of an argument")


def _decoded_pair(data: Any) -> tuple[Any, Any]:
    match data:
        case [str() | int() | float() | None | {"float": _} as key, value]:
            return _decoded(key), _decoded(value)
    raise ValueError(f"{data!r:.60} is not a key and its value")
