"""A page is a title and sections of text, tables and figures. It loads nothing, and its one script sorts tables."""

import base64
import hashlib
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from prism_core import __version__

GOOD, BAD, PLAIN, FAINT = "#2b7a4b", "#c2452d", "#2f6db3", "#9aa3ad"
STYLE: Any = {
    "text.parse_math": False,  # users' names may hold dollar signs
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.hashsalt": "prism",
}

SORT = """
for (const head of document.querySelectorAll(".sorting th")) head.onclick = () => {
  const [first, ...rows] = head.closest("table").rows, text = row => row.cells[head.cellIndex].textContent;
  const sign = head.ariaSort === "ascending" ? -1 : 1;
  for (const each of first.cells) each.ariaSort = null;
  head.ariaSort = sign > 0 ? "ascending" : "descending";
  first.after(...rows.sort((a, b) => sign * (text(a) - text(b) || text(a).localeCompare(text(b)))));
};
"""


class Page:
    """Collects blocks in the order in which they are added."""

    def __init__(self, title: str) -> None:
        self._title, self._blocks = title, list[tuple[str, Any]]()

    def heading(self, text: str) -> None:
        """Begin a section."""
        self._blocks.append(("heading", text))

    def text(self, text: str) -> None:
        """Add a paragraph. Markup in it is escaped."""
        self._blocks.append(("text", text))

    def table(self, rows: Sequence[Sequence[object]], sorts: bool = False) -> None:
        """The first row holds the column's names. If it `sorts`, a click on one orders the rows."""
        self._blocks.append(("sorting" if sorts else "table", rows))

    @contextmanager
    def figure(
        self, description: str, rows: int = 1, columns: int = 1, height: float = 3.0, **options: Any
    ) -> Iterator[Any]:
        """Gives the axes to draw on. `height` is in inches."""
        with matplotlib.rc_context(STYLE):
            figure = Figure((9, height), layout="constrained")
            yield figure.subplots(rows, columns, **options)
            figure.savefig(drawing := io.BytesIO(), format="svg", metadata={"Date": None})
        self._blocks.append(("figure", (description, base64.b64encode(drawing.getvalue()).decode())))

    def html(self) -> str:
        """The whole page, with its figures inlined."""
        template = jinja2.Template(Path(__file__).with_name("page.html").read_text(), autoescape=True, trim_blocks=True)
        digest = base64.b64encode(hashlib.sha256(SORT.encode()).digest()).decode()  # no other script may run
        return template.render(title=self._title, blocks=self._blocks, version=__version__, script=SORT, digest=digest)


def plain_log(axis: Any) -> None:
    """Ordinary numbers on a logarithmic axis, whose own labels are mathematics."""
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(matplotlib.ticker.NullFormatter())


def term_style(index: int) -> dict[str, str]:
    """Tells up to thirty lines apart."""
    return {"color": f"C{index % 10}", "linestyle": ("-", "--", ":")[index // 10 % 3]}
