"""Choose a graph's feature columns, and learn from some of its nodes how to encode them."""

import numpy as np

from hgnn_dist.config.schema import NO_COLUMN, DataConfig
from hgnn_dist.datasets.model_folder import HASHED
from hgnn_dist.datasets.readers.numbers import is_day_first
from hgnn_dist.datasets.reading import Encoding
from hgnn_dist.encoding import hashing
from hgnn_dist.encoding.categories import fit_category
from hgnn_dist.encoding.columns import Columns
from hgnn_dist.encoding.layout import MATRIX, Entry, new_entry
from hgnn_dist.encoding.lists import fit_list
from hgnn_dist.encoding.numeric import fit_numbers
from hgnn_dist.encoding.pretrained import find_model
from hgnn_dist.encoding.sample import sample_of
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import NODE_TEXT, FeatureColumn

MAX_TEXT_LENGTH = 4.0  # encoders shorten whole rows to this anyway


def fit_encoding(
    columns: Columns,
    data: DataConfig,
    fit_on: np.ndarray,
    outline: bool = False,
    sampled: np.ndarray | None = None,
) -> tuple[Encoding, list[str]]:
    """Return an entry for each column that becomes features, and notes.

    Args:
        columns: The graph's columns.
        data: Its settings.
        fit_on: [N] mask of the nodes to learn from.
        outline: Load no pretrained model, and give None as its width.
        sampled: [N] mask of a sample that has been drawn already, as in `sample_of`.
    """
    chosen, notes = _choose(columns, data)
    mixed = any(column.kind in ("category", "text") for column in chosen)
    entries: dict[str, Entry] = {}
    if singles := [column for column in chosen if column.kind in ("number", "date")]:
        numbers = columns.numbers(singles, [{"kind": it.kind} for it in singles])
        sample = sample_of(numbers, fit_on, sampled)
        scale = [data.scale and (mixed or it.kind == "date" or data.scale) for it in singles]
        for column, fitted in zip(singles, fit_numbers(sample, scale), strict=True):
            entries[column.name] = new_entry(column.name, column.kind, **fitted)
            if column.kind == "date" and (first := is_day_first(columns.words(column))) is not None:
                entries[column.name]["day_first"] = first
            if column.kind == "number" and columns.table and columns.table.decimal_comma:
                entries[column.name]["decimal_comma"] = True
    length, model = 1.0, _model_fields(data.text_encoder, outline)
    if data.scale and not outline and any(column.kind == "text" for column in chosen):
        length = _text_length(columns, chosen, fit_on if sampled is None else sampled)
    for column in chosen:
        name = column.name
        if column.kind == "list":
            fitted = fit_list(sample_of(columns.lists(column), fit_on, sampled), data.scale)
            entries[name] = new_entry(name, "list", **fitted)
        elif column.kind == "category":
            entries[name], more = fit_category(column, fit_on)
            notes += more
        elif column.kind == "text":
            entries[name] = new_entry(name, "text", hashing.WIDTH, gain=length) | model
            entries[name] |= {"columns": columns.text_sources} if name == NODE_TEXT else {}
    return [entries[column.name] for column in chosen], notes


def _choose(columns: Columns, data: DataConfig) -> tuple[list[FeatureColumn], list[str]]:
    """Decide whether the nodes' text is among the features."""
    pretrained, text, graph = data.text_encoder != HASHED, columns.text, columns.graph
    chosen, notes = [it for it in columns.given if it.name != NODE_TEXT], []
    asked = pretrained or len(chosen) < len(columns.given)
    asked |= data.columns.text not in ((), (NO_COLUMN,))
    if text and columns.words(text).null_count < graph.num_nodes:
        if pretrained and graph.features_from_text:
            chosen = [it for it in chosen if it.name != MATRIX]
        if asked or not chosen:
            chosen.append(text)
        elif not graph.features_from_text:
            notes.append(
                "The nodes' text is not among the features, since there are others. To add it, "
                "name its column in data.columns.text, or set data.text_encoder to a model."
            )
    elif text and asked:
        notes.append("The nodes' text is blank in every row, and gives no features.")
    if pretrained and not any(column.kind == "text" for column in chosen):
        raise InputError(
            f"data.text_encoder={data.text_encoder}, but the nodes of {data.path} have no text. "
            "Name a column with data.columns.text=NAME, or leave data.text_encoder out."
        )
    return chosen, notes


def _model_fields(encoder: str, outline: bool) -> Entry:
    if encoder == HASHED:
        return {}
    name, revision, width = (encoder, None, None) if outline else find_model(encoder)
    return {"model": name, "revision": revision, "width": width}


def _text_length(columns: Columns, chosen: list[FeatureColumn], fit_on: np.ndarray) -> float:
    """Return the length at which a text's vector weighs about as much as the other features."""
    square = float(sum(column.kind not in ("text", "list") for column in chosen))
    for column in chosen:
        if column.kind == "list":  # encoders bring each of its numbers to at most unit size
            rows = sample_of(columns.lists(column), fit_on).rows.astype(np.float64)
            square += (rows**2).mean(0).clip(max=1).sum()
    return round(float(np.clip(square**0.5, 1, MAX_TEXT_LENGTH)), 2)
