"""Sphinx's settings. The repository is the source folder, so a link works there and in the site."""

import re
from pathlib import Path
from typing import Any

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx

import fcmi

project, release = "fcmi", fcmi.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/index"
include_patterns = ["README.md", "CONTRIBUTING.md", "config/README.md", "docs/**"]
exclude_patterns = [".*", "site"]
myst_enable_extensions = ["dollarmath", "html_image"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_rtype = False
smartquotes = False
html_theme, html_title = "furo", "fcmi"
html_math_renderer = "mathml"
html_show_copyright = html_copy_source = False


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """The lists of the first page are also the sidebar."""
    lists = re.findall(r"^## (.*)\n\n((?:- .*\n)+)", source[0], re.M) if page == root_doc else []
    for caption, items in lists:
        entries = re.sub(r"- \[(.*)\]\((.*)\.md\)", r"\1 <\2>", items)
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n"


def write_mathml(writer: Any, node: nodes.Element) -> None:
    """Browsers set MathML themselves, so the site needs no script from elsewhere."""
    display = "block" if isinstance(node, nodes.math_block) else "inline"
    writer.body.append(convert(node.astext(), display=display))
    raise nodes.SkipNode


def add_entrance(app: Sphinx, error: Exception | None) -> None:
    redirect = f'<meta http-equiv="refresh" content="0; url={root_doc}.html">'
    Path(app.outdir, "index.html").write_text(redirect)


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    app.connect("source-read", add_navigation)
    app.connect("build-finished", add_entrance)
