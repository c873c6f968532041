"""Users' labels as text that a figure can draw and has room for."""

from functools import cache, lru_cache

from matplotlib import font_manager
from matplotlib.textpath import text_to_path

FONT = "DejaVu Sans"  # matplotlib ships it
SIZE = 8.5


@cache
def _family_with(character: str) -> str | None:
    """An installed font that has the character, sans-serif ones first."""
    fonts = sorted(
        (f for f in font_manager.fontManager.ttflist if f.weight == 400 and f.style == "normal"),
        key=lambda f: (f.name != FONT, "Sans" not in f.name, "Mono" in f.name, f.name),
    )
    for font in fonts:
        if font.name.startswith(("Last Resort", "cm", "STIX")):  # boxes, and symbols for maths
            continue
        path = font_manager.findfont(font_manager.FontProperties(family=[font.name]))
        if font_manager.get_font(path).get_char_index(ord(character)):
            return font.name
    return None


def families(text: str) -> list[str]:
    found = {_family_with(c) for c in text if not c.isascii()}
    return [FONT, *sorted(name for name in found - {FONT} if name)]


@lru_cache(4096)
def width_of(text: str) -> float:
    """In inches."""
    font = font_manager.FontProperties(family=families(text), size=SIZE)
    return float(text_to_path.get_text_width_height_descent(text, font, False)[0]) / 72


def _drawable(label: object) -> str:
    return "".join(
        c if c.isprintable() and (c.isascii() or _family_with(c)) else ascii(c)[1:-1]
        for c in str(label)
    )


def fitted(label: object, inches: float = 1.7) -> str:
    """The label, without its middle if it is too long. What no font has is written as a code."""
    whole = _drawable(label)
    text, keep = whole, min(len(whole), int(40 * inches))
    while len(text) > keep + 1 or (width_of(text) > inches and keep > 3):
        keep -= 1 + keep // 16
        text = f"{whole[: keep - keep // 3]}…{whole[len(whole) - keep // 3 :]}"
    return text


def wrapped(label: object, inches: float) -> list[str]:
    """One line, or two."""
    words = _drawable(label).split(" ")
    n = 1
    while n < len(words) and width_of(" ".join(words[: n + 1])) <= inches:
        n += 1
    return [fitted(" ".join(part), inches) for part in (words[:n], words[n:]) if part]
