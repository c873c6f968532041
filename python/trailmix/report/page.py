"""One HTML file that needs nothing else."""

import base64
import io
from collections.abc import Iterable
from itertools import groupby

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from trailmix import plot
from trailmix.base.files import PathLike, replacing
from trailmix.base.version import __version__
from trailmix.plot.colors import OTHERS, layers
from trailmix.results import contrast, listing, wording
from trailmix.results.clusters import Clusters
from trailmix.results.routines import Routines

_DPI = 150
_MAX_CARDS = 24


def require_results(results: object) -> Clusters | Routines:
    if not isinstance(results, Clusters | Routines):
        raise TypeError(
            "pass Clusters(model, sequences) or Routines(model, days), "
            f"not a {type(results).__name__}"
        )
    return results


def write_report(results: Clusters | Routines, path: PathLike, title: str | None = None) -> None:
    """Write a self-contained page, with the findings first. A failure leaves the old file."""
    require_results(results)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("trailmix.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": wording.counted, "percent": _percent, "number": _number, "runs": _runs,
        "embedded": _embedded, "rows": _rows, "of": contrast.rows_of, "duration": wording.duration,
    }  # fmt: skip
    environment.globals |= {
        "plot": plot, "listing": listing, "version": __version__, "grey": OTHERS,
        "layers": layers, "colors": plot.state_colors(results),
        "shown": sorted(results.summary["share"].nlargest(_MAX_CARDS).index),
    }  # fmt: skip
    name = "clusters.html" if isinstance(results, Clusters) else "routines.html"
    with replacing(path) as file:
        page = environment.get_template(name).render(results=results, title=title)
        file.write(page.encode("utf-8", "backslashreplace"))


def _embedded(figure: Figure) -> dict[str, object]:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=_DPI, pil_kwargs={"compress_level": 3})
    width, height = (figure.get_size_inches() * 105).round().astype(int)
    return {"data": base64.b64encode(image.getvalue()).decode(), "width": width, "height": height}


def _rows(table: pd.DataFrame) -> object:
    return table.reset_index().to_dict("records")


def _percent(share: float) -> str:
    return "\N{EN DASH}" if pd.isna(share) else wording.percent(share)


def _number(value: float, decimals: int = 0) -> str:
    text = f"{value:.1e}" if abs(value) > 1e12 else f"{value:,.{decimals}f}"
    return "\N{EN DASH}" if pd.isna(value) else text.replace("-", "\N{MINUS SIGN}")


def _runs(states: Iterable[object]) -> list[tuple[object, int]]:
    return [(state, sum(1 for _ in run)) for state, run in groupby(states)]
