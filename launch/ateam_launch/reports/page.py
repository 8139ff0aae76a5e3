"""The pieces of a page. Each takes plain text and escapes it."""

import base64
import html
import io
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from ateam.text import printable

GREY, BLUE = "#b4bcc6", "#1f6fb2"
_MOST_CLASSES = 30  # in a chart
_CODE = r"<code>\1</code>"
_PLOT_STYLE: Any = {
    "text.parse_math": False,  # or a label with two dollar signs would be a formula
    "svg.fonttype": "none",  # The browser has glyphs that matplotlib lacks.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff;
  max-width: 1280px; margin: 2em auto; padding: 0 1.5em }
h1 { margin-bottom: .2em } h2 { margin: 1.4em 0 .2em } h3 { font-size: 1.05em; margin: 0 }
p { margin: .3em 0 .8em }
.lead { font-size: 1.15em; margin: .8em 0 1.2em } .lead p { margin: .2em 0 }
.grid { display: grid; gap: 1em; margin: 1em 0; grid-auto-flow: dense;
  grid-template-columns: repeat(auto-fill, minmax(min(380px, 100%), 1fr)) }
.wide { display: flex; flex-wrap: wrap } .wide > section { flex: 1 1 min-content }
.wide > section { max-height: 19em }
@media (min-width: 860px) { section:has(.large) { grid-area: span 2 / span 2 } }
.scrolled { max-height: 32em; overflow-y: auto }
section { border: 1px solid #dde2e8; border-radius: 8px; padding: .9em 1em; overflow: auto }
body > section { margin: 1em 0 } section p { color: #586474; font-size: .9em } img { width: 100% }
table { border-collapse: collapse } td, th { padding: .2em .6em; text-align: right;
  white-space: nowrap }
td:first-child, th:first-child { text-align: left; padding-left: 0 }
th { border-bottom: 1px solid #b4bcc6 } pre { font-size: .85em; white-space: pre-wrap }
summary { cursor: pointer }
"""


def escaped(text: object) -> str:
    return html.escape(printable(text))


def page(title: str, *parts: str) -> str:
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escaped(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{escaped(title)}</h1>\n{''.join(parts)}</body></html>\n"
    )


def paragraph(text: str) -> str:
    """Words between backquotes are set as code."""
    return f"<p>{re.sub('`([^`]+)`', _CODE, escaped(text))}</p>\n"


def lead(sentences: Iterable[str]) -> str:
    """The words that a page opens with."""
    return f'<div class="lead">{"".join(map(paragraph, sentences))}</div>\n'


def chapter(title: str, sentences: Iterable[str], body: str) -> str:
    """Nothing, if the body is empty."""
    return body and f"<h2>{escaped(title)}</h2>{paragraph(' '.join(sentences))}{body}"


def grid(sections: Iterable[str], wide: bool = False) -> str:
    """Sections side by side: of one width or, if `wide`, each as wide as its content."""
    body = "".join(sections)
    return body and f'<div class="grid{" wide" * wide}">{body}</div>\n'


def section(title: str, caption: str, *parts: str) -> str:
    return f"<section><h3>{escaped(title)}</h3>{paragraph(caption)}{''.join(parts)}</section>\n"


def table(rows: Sequence[Sequence[object]]) -> str:
    """The first row is the head."""
    lines = (
        "".join(f"<{tag}>{escaped(cell)}</{tag}>" for cell in row)
        for row, tag in zip(rows, ["th"] + ["td"] * len(rows), strict=False)
    )
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>\n"


def folded(title: str, lines: Iterable[str], *, shown: bool) -> str:
    text = "\n".join(map(escaped, lines))
    if not text:
        return f"<div>{escaped(title)}</div>\n"
    summary = f"<summary>{escaped(title)}</summary>"
    return f"<details{' open' * shown}>{summary}<pre>{text}</pre></details>\n"


def plot(title: str, caption: str, draw: Callable[[Axes], None], large: bool = False) -> str:
    """A section with one chart. The SVG is embedded as an image, so it can run no script."""
    file = io.BytesIO()
    with matplotlib.rc_context(_PLOT_STYLE), warnings.catch_warnings(action="ignore"):
        figure = Figure(figsize=(9.4, 7.4) if large else (4.6, 3.1), layout="constrained")
        draw(figure.subplots())
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    kind = ' class="large"' * large
    source = f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
    return section(title, caption, f'<img{kind} alt="{escaped(title)}" src="{source}">')


def short(text: str, width: int = 18) -> str:
    """A user's text as a label of a chart. Long names often differ only at one end."""
    shown = printable(text)
    return shown if len(shown) <= width else f"{shown[: width // 2]}…{shown[-((width - 1) // 2) :]}"


def percent_tick(share: float, _: object) -> str:
    return f"{100 * share:.6g}%"


def amounts_on(*axes: Axis) -> None:
    """Ticks as plain numbers, with no offset or power set apart from them."""
    for axis in axes:
        axis.set_major_formatter(lambda x, _: f"{x:,.10g}" if abs(x) < 1e9 else f"{x:.10g}")
        axis.set_minor_formatter(NullFormatter())
        if axis.get_scale() == "linear":
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def largest_classes(sizes: Sequence[int]) -> tuple[np.ndarray, str]:
    """The classes that a chart has room for, and words for its caption if they are not all."""
    shown = np.sort(np.argsort(-np.array(sizes), kind="stable")[:_MOST_CLASSES])
    return shown, f" These are the {len(shown)} largest classes." * (len(shown) < len(sizes))
