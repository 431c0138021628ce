"""The HTML of the page, and the files that it is made of."""

import base64
import hashlib
import re
from dataclasses import asdict
from graphlib import TopologicalSorter
from importlib.resources import files
from pathlib import Path
from string import Template

import msgspec

from monitor.config.alerts import Kind
from monitor.engine.coverage import Incomplete
from monitor.errors import UserError, explained
from monitor.measures.catalog import MEASURES, SCORE_MEASURES, title
from monitor.measures.measured import Document

MEDIA_TYPES = {"js": "text/javascript; charset=utf-8", "css": "text/css; charset=utf-8"}

_FOLDER = files("monitor.page") / "assets"
_LIBRARY, _ENTRY = "vendor/uPlot.iife.min.js", "main.js"
_STYLES = ("vendor/uPlot.min.css", "theme.css", "layout.css", "parts.css", "print.css")
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(.+)";\n', re.MULTILINE)
# Trusted Types make the browser refuse to parse any string as markup.
_POLICY = (
    "default-src 'none'; img-src data:; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'"
)
LIVE_POLICY = (
    f"{_POLICY}; script-src 'self'; style-src 'self'; connect-src 'self'; frame-ancestors 'self'"
)


def assets() -> dict[str, str]:
    """The text of each file that the live page asks for, by its path under `assets/`."""
    return {name: _read(name) for name in (_LIBRARY, *_STYLES)} | _modules()


def live_page() -> bytes:
    styles = [f'<link rel="stylesheet" href="assets/{name}">' for name in _STYLES]
    scripts = [
        f'<script defer src="assets/{_LIBRARY}"></script>',
        f'<script type="module" src="assets/{_ENTRY}"></script>',
    ]
    return _page([*styles, *scripts], {"kind": "live"})


def check_destination(path: Path, inputs: list[Path | None], option: str = "--html") -> None:
    """Call it before the work, so that a wrong path wastes no run and overwrites no input."""
    with explained(f"{option} {path}"):
        if path.is_dir() or not path.parent.is_dir():
            raise UserError(f"{option} {path}: should be a file in a directory that exists")
        if path.exists() and any(one and one.exists() and path.samefile(one) for one in inputs):
            raise UserError(f"{option} {path}: that is one of the input files")


def write_page(path: Path, contents: Document) -> None:
    page = _self_contained_page(contents)
    with explained(f"--html {path}"):
        path.write_bytes(page)


def _self_contained_page(contents: Document) -> bytes:
    """The modules share one scope here, so no two of them may declare the same name."""
    style = "\n".join(map(_read, _STYLES))
    library = f"/*\n{_read('vendor/LICENSE')}\n*/\n{_read(_LIBRARY)}"
    script = "\n".join(_IMPORT.sub("", text) for text in _modules().values())
    policy = f"{_POLICY}; script-src {_hash(library)} {_hash(script)}; style-src {_hash(style)}"
    head = [
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f"<style>{style}</style>",
        f"<script>{library}</script>",
        f'<script type="module">{script}</script>',
    ]
    return _page(head, contents)


def _page(head: list[str], contents: Document) -> bytes:
    measures = (*MEASURES.values(), *SCORE_MEASURES)
    declared = {
        "measures": {of.key: of._asdict() | {"name": title(of.key)} for of in measures},
        "kinds": {kind.value: asdict(kind.traits) | {"name": title(kind)} for kind in Kind},
        "incomplete": {reason.value: reason.text for reason in Incomplete},
    }
    # Without a "<", nothing in the data can end its element or open a comment.
    data = msgspec.json.encode(contents | declared).decode().replace("<", r"\u003c")
    return Template(_read("index.html")).substitute(head="\n".join(head), data=data).encode()


def _modules() -> dict[str, str]:
    """The text of each JavaScript module by name, with dependencies first."""
    texts = {one.name: _read(one.name) for one in _FOLDER.iterdir() if one.name.endswith(".js")}
    imports = {name: _IMPORT.findall(texts[name]) for name in sorted(texts)}
    return {name: texts[name] for name in TopologicalSorter(imports).static_order()}


def _read(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
