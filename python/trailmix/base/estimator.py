"""What both models share: scikit-learn's parameter protocol, the fitted check and progress."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

T = TypeVar("T")


class NotFittedError(ValueError, AttributeError):
    """A model was used before ``fit``."""


class Estimator:
    """A subclass's ``__init__`` stores each argument under its own name and does nothing else."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments. They take effect at the next ``fit``."""
        known = self.get_params()
        if unknown := params.keys() - known.keys():
            raise ValueError(
                f"{type(self).__name__} has no parameter {min(unknown)!r}; "
                f"it has {', '.join(known)}"
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        shown = (
            f"{name}={text if len(text) <= 60 else '...'}"
            for name, value in self.get_params().items()
            if (text := repr(value)) != repr(defaults[name].default)
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def _require_fit(self, fitted: T | None) -> T:
        if fitted is None:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return fitted


@contextmanager
def progress_bar(title: str, show: bool | None) -> Iterator[Callable[[float, str], None]]:
    """Yield ``report(share_done, note)``.

    With ``show=None`` the bar appears after a second, and only on a terminal or in a notebook.
    """
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if show is None else show):
        yield lambda share, note: None
        return

    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    with tqdm(desc=title, total=1.0, bar_format=layout, leave=False, delay=0 if show else 1) as bar:

        def report(share: float, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(max(0.0, min(share, 1.0) - bar.n))

        yield report
