"""Tables, plots and prose, and the page that holds a section for each figure."""

import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from benchmarks.common.figures import write_figure
from hdforge.files import write_text
from hdforge.synth.report import format_table
from results.lab import Lab

_MARK = "<!-- {} -->"


def compose(title: str, *parts: str) -> str:
    return "\n\n".join([f"## {title}", *parts])


def prose(text: str) -> str:
    paragraphs = (" ".join(each.split()) for each in re.split(r"\n\s*\n", text.strip()))
    style = {"break_on_hyphens": False, "break_long_words": False}
    return "\n\n".join(textwrap.fill(each, 100, **style) for each in paragraphs)


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return format_table(list(rows), headers=headers, style="pipe")


def kibibytes(bits: float) -> str:
    size = bits / 8192
    return f"{size:,.0f} KiB" if size >= 100 else f"{size:.3g} KiB"


def outcome(reached: bool) -> str:
    return "yes" if reached else "**no**"


def figure(lab: Lab, name: str, caption: str, draw: Callable[..., None], **panels: int) -> str:
    write_figure(lab.figures / f"{name}.svg", draw, **panels)
    return f"![{caption}]({lab.figures.name}/{name}.svg)"


def read_sections(page: Path) -> dict[str, str]:
    text = page.read_text(encoding="utf-8") if page.exists() else ""
    _, *parts = re.split(f"^{_MARK.format('([a-z_]+)')}$", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))


def write_page(page: Path, introduction: str, sections: Mapping[str, str]) -> None:
    marked = (f"{_MARK.format(name)}\n{text}" for name, text in sections.items())
    write_text(page, "\n\n".join([introduction.strip(), *marked]) + "\n")
