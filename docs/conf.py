"""The manual as a site: `scripts/run sphinx-build docs build/manual`."""

import re
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx

import jaxlb

project = html_title = "jaxlb"
release = jaxlb.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
highlight_language = "none"
default_role = "code"

autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
autodoc_default_options = {"members": True, "exclude-members": "tree_flatten, tree_unflatten"}
napoleon_use_ivar = True
add_module_names = False
maximum_signature_line_length = 90

html_theme = "sphinx_book_theme"
html_static_path = ["site.css", "figures"]
html_css_files = ["site.css"]
html_theme_options = {
    "use_download_button": False,
    "footer_content_items": [],
    "navbar_persistent": [],  # or the parent theme adds a second search box, above the sidebar's
}
html_math_renderer = "mathml"
html_show_copyright = False


def _formula(writer, node: nodes.Element) -> None:
    """MathML, which a browser draws with no script and no network."""
    block = isinstance(node, nodes.math_block)
    drawn = convert(node.astext(), display="block" if block else "inline")
    writer.body.append(f'<div class="formula">{drawn}</div>' if block else drawn)
    raise nodes.SkipNode


def _as_markup(app: Sphinx, what: str, name: str, thing: object, options: object, lines: list[str]) -> None:
    """Docstrings are plain text, in which bars and stars are mathematics and code may touch a word."""
    if name.rpartition(".")[2].isupper():
        lines.clear()  # a constant would show its type's docstring
    example = False
    for at, line in enumerate(lines):
        if not (example := line.startswith(">>>") or (example and bool(line))):
            parts = re.split(r"(`[^`]*`)", line)
            parts[::2] = [re.sub(r"[|*]", r"\\\g<0>", each) for each in parts[::2]]
            parts[2::2] = [re.sub(r"^(?=\w)", r"\\ ", each) for each in parts[2::2]]
            lines[at] = "".join(parts)


def _tidy_signature(app: Sphinx, *given: object) -> tuple[str, None] | None:
    """A default that is a function is shown as dots."""
    signature = given[4]
    return (
        (re.sub(r"<(function [^ ]*|factory|class '\w+')>(?=[,)])", "...", signature), None)
        if signature
        else None
    )


def _skip_fields(app: Sphinx, what: str, name: str, thing: object, skip: bool, options: object) -> bool:
    """A field's default, or a named tuple's accessor, says nothing that its class does not."""
    return skip or getattr(thing, "__name__", "") == "<lambda>" or type(thing).__name__ == "_tuplegetter"


def _for_phones(app: Sphinx, page: str, template: str, context: dict, tree: object) -> None:
    """A narrow screen gets the version of a figure that is a column wide."""

    def picture(image: re.Match) -> str:
        if not Path(app.srcdir, "figures", f"{image[2]}-column.png").exists():
            return image[0]
        narrow = f"{image[1]}_static/{image[2]}-column.png"
        return f'<picture><source media="(max-width: 600px)" srcset="{narrow}">{image[0]}</picture>'

    if "body" in context:
        context["body"] = re.sub(
            r'<img [^>]*src="([./]*)_images/([\w-]+)\.png"[^>]*>', picture, context["body"]
        )


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (_formula, None), (_formula, None))
    app.connect("autodoc-process-docstring", _as_markup, priority=400)  # before napoleon
    app.connect("autodoc-process-signature", _tidy_signature)
    app.connect("autodoc-skip-member", _skip_fields)
    app.connect("html-page-context", _for_phones)
