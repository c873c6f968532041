"""A figure as its reader sees it, whichever of matplotlib's artists drew it."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.text import Text

WHITE = "#ffffff"


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text) if text.get_visible()]


class Seen:
    """The figure's pixels, looked up by the values on its axes."""

    def __init__(self, figure):
        self.figure = figure
        figure.set_dpi(200)  # so that the middle of a thin line has the line's full colour
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        self.pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255

    def rgb(self, ax, x, y):
        """The colour at each point (x, y) of a panel. A point outside the panel is an error."""
        points = ax.transData.transform(np.column_stack(np.broadcast_arrays(x, y)))
        assert all(ax.bbox.padded(0.5).contains(*point) for point in points)
        columns, rows = points.astype(int).T
        return self.pixels[rows, columns]

    def colors(self, ax, x, y):
        return [to_hex(rgb) for rgb in self.rgb(ax, x, y)]

    def is_ringed(self, ax, x, y, ink):
        """Whether there is ink close above, below, left and right of the point."""
        column, row = ax.transData.transform((x, y)).astype(int)
        reach = np.arange(round(8 * self.figure.dpi / 72))  # 8 points
        rays = [(row + reach, column), (row - reach, column)]
        rays += [(row, column + reach), (row, column - reach)]
        return all(ink in map(to_hex, self.pixels[ray]) for ray in rays)

    def key(self):
        """The legend, as the colour to the left of each label."""
        (legend,) = self.figure.legends
        colors = {}
        for text in legend.get_texts():
            box = text.get_window_extent()
            em = text.get_fontsize() * self.figure.dpi / 72
            swatch = self.pixels[int((box.y0 + box.y1) / 2), int(box.x0 - em)]
            colors[text.get_text()] = to_hex(swatch)
        return colors
