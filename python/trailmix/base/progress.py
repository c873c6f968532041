"""The progress bar of long fits."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm import tqdm


@contextmanager
def progress_bar(title: str, show: bool | None) -> Iterator[Callable[[float, str], None]]:
    """Yield ``report(share_done, note)``.

    With ``show=None`` the bar appears after a second, and only on a terminal or in a notebook.
    """
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if show is None else show):
        yield lambda share, note: None
        return

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    with tqdm(desc=title, total=1.0, bar_format=layout, leave=False, delay=0 if show else 1) as bar:

        def report(share: float, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(max(0.0, min(share, 1.0) - bar.n))

        yield report
