"""A scene as one HTML file, which holds its data and the scripts of web/ and loads nothing."""

import base64
import hashlib
import json
import zlib
from importlib import resources
from string import Template

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.plots.naming import SEPARATOR, branches, has_descriptions
from hgnn_dist.plots.scene import Scene

SCRIPTS = ("isometry", "scene", "view", "pen", "labels", "painter", "search", "panel", "main")
# Texts are cut to an equal share of this many characters, within these bounds.
ALL_TEXT, TEXT_BOUNDS = 64_000_000, (80, 4000)


def page(scene: Scene, title: str) -> bytes:
    """Return the file's content.

    All that comes from the user is compressed and in base64, so none of it can be taken for
    markup. The page's policy lets only its own script run, and forbids any request.
    """
    script = "\n".join(['"use strict";', *(_source(f"{name}.js") for name in SCRIPTS)])
    style = _source("page.css")
    filled = Template(_source("page.html")).substitute(
        script=script,
        style=style,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        style_hash=_base64(hashlib.sha256(style.encode()).digest()),
        about=_packed(json.dumps(_about(scene, title), separators=(",", ":")).encode()),
        arrays=_packed(b"".join(map(_byte_planes, _arrays(scene)))),
    )
    return filled.encode()


def _about(scene: Scene, title: str) -> dict[str, object]:
    longest, notes = int(np.clip(ALL_TEXT // len(scene.ids), *TEXT_BOUNDS)), scene.notes
    text, too_long = scene.text, pc.greater(pc.utf8_length(scene.text), longest)
    if pc.any(too_long).as_py():
        cut = pc.utf8_replace_slice(text, longest - 1, 2**31, "…")
        text = pc.if_else(too_long, cut, text)
        notes = [*notes, f"Texts are cut to {longest:,} characters."]
    return {
        "title": title,
        "notes": notes,
        "isTree": scene.is_tree,
        "hasHub": scene.has_hub,
        "links": len(scene.links),
        "classes": [str(it) for it in scene.classes],
        "branches": branches(scene.layout.parents)[0].tolist() if scene.is_tree else [],
        "separator": SEPARATOR if has_descriptions(text) else None,
        "ids": _strings(scene.ids),
        "text": _strings(text) if text.null_count < len(text) else [],
    }


def _arrays(scene: Scene) -> list[np.ndarray]:
    """Return the arrays in the order and the types that web/scene.js reads."""
    parents, angles, lengths = scene.layout
    children = np.bincount(parents[1:], minlength=len(parents))
    integers = [it.astype("<i4") for it in (children, scene.labels, *scene.links.T)]
    return [*integers, angles.astype("<f4"), lengths.astype("<f4")]


def _byte_planes(values: np.ndarray) -> bytes:
    """Put all first bytes first, then all second ones, and so on. This compresses far better."""
    return values.view(np.uint8).reshape(-1, 4).T.tobytes()


def _strings(column: pa.Array) -> list[str]:
    return list(column.fill_null("").to_pylist())


def _packed(content: bytes) -> str:
    return _base64(zlib.compress(content))


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _source(name: str) -> str:
    return (resources.files("hgnn_dist.plots") / "web" / name).read_text("utf-8")
