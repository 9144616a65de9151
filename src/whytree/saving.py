"""A model to and from a file of JSON. Reading one runs none of it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from whytree.atomic import PathLike, write_whole
from whytree.errors import DataError
from whytree.prune.losses import loss_for
from whytree.prune.path import Ladder, PruningPath, sum_over_leaves
from whytree.recipe import Recipe
from whytree.train import Fit, Source
from whytree.tree.file import Damage, Document, read_array, read_tree, require, write_numbers, write_tree
from whytree.tree.structure import Tree

FORMAT, VERSION = "whytree", 2
LARGEST_FILE = 4 * 2**30


def save_fit(fit: Fit, path: PathLike) -> None:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "recipe": _write_recipe(fit.recipe),
        "notices": list(fit.notices),
        "source": asdict(fit.source),
        **write_tree(fit.tree),
        "pruning_path": None if fit.choices is None else _write_path(fit.choices.path),
    }
    lines = (
        f'"{key}": {json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))}'
        for key, value in document.items()
    )
    # A lone surrogate in a name has no UTF-8, but JSON can escape it.
    write_whole(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode(errors="backslashreplace"))


def load_fit(path: PathLike) -> Fit:
    remedy = "Restore it from a copy, or fit and save the model again."
    if Path(path).stat().st_size > LARGEST_FILE:
        raise DataError(
            f"{path} is over the {LARGEST_FILE >> 30} GiB limit for a model. Check that it is the right file."
        )
    content = Path(path).read_bytes()
    try:
        document = json.loads(content, parse_constant=int)  # int refuses NaN, which JSON does not have.
    except (ValueError, RecursionError):
        document = None
        if FORMAT.encode() in content[:40]:
            raise DataError(f"{path} is cut short or damaged: it is not whole JSON. {remedy}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{path} is not a whytree model. Give a file written by save or by whytree fit -o.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise DataError(
            f"{path} is in format version {version}, later than this whytree's {VERSION}. Upgrade whytree to open it."
        )
    try:
        return _read_fit(document)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)[:200].rstrip(".")
        cause = cause if isinstance(error, Damage | KeyError) else f"a part has the wrong form ({cause})"
        raise DataError(f"{path} is damaged: {cause}. {remedy}") from None


def _read_fit(document: Document) -> Fit:
    require(document["version"] in range(1, VERSION + 1), "its version is unknown")
    settings: dict[str, Any] = {
        name: dict(value["pairs"]) if isinstance(value, dict) else value
        for name, value in document["recipe"].items()
    }
    recipe, tree = Recipe.of(**settings), read_tree(document)
    require(recipe.is_regression == (tree.schema.classes is None), "its criterion does not suit its target")
    path = document["pruning_path"]
    choices = None if path is None else Ladder(tree, _read_path(path, tree, recipe))
    source = Source() if document["version"] == 1 else _read_source(**document["source"])
    return Fit(tree, recipe, tuple(map(str, document["notices"])), choices, source)


def _read_source(na: Any, weight: Any, doubts: Any) -> Source:
    is_text = all(isinstance(text, str) for text in [*na, *doubts, "" if weight is None else weight])
    require(is_text and type(na) is type(doubts) is list, "its options for reading tables are not text")
    return Source(tuple(na), weight, tuple(doubts))


def _write_path(path: PruningPath) -> Document:
    columns = {name: write_numbers(column) for name, column in path.to_dict().items()}
    return {"loss": path.loss, "chosen": path.chosen, **columns}


def _read_path(document: Document, tree: Tree, recipe: Recipe) -> PruningPath:
    loss, chosen, shape = document["loss"], document["chosen"], (len(document["cp"]),)
    require(
        loss == loss_for(recipe) or (loss == "log_loss" and not recipe.is_regression), "its loss is unknown"
    )
    require(type(chosen) is int and 0 <= chosen < shape[0], "its pruning path is unknown")
    names = ["cp", "n_leaves", "train_error"]
    names += ["held_out_error", "standard_error"] * ("held_out_error" in document)
    columns = {
        name: read_array(document[name], name, shape, np.int64 if name == "n_leaves" else np.float64)
        for name in names
    }
    cp = columns["cp"]
    require([(np.abs(columns[name]) < 1e300).all() for name in names[2:]], "an error on its path is infinite")
    require((cp[1:] < cp[:-1]) & (np.diff(columns["n_leaves"]) > 0), "its pruning path is out of order")
    sizes = sum_over_leaves(tree, np.ones((len(tree), 1)), cp[: chosen + 1])[:, 0]
    is_own = np.array_equal(sizes, columns["n_leaves"][: chosen + 1])
    require(is_own and sizes[0] == 1 and sizes[-1] == tree.n_leaves, "its pruning path is not its tree's")
    return PruningPath(loss, chosen=chosen, **columns)


def _write_recipe(recipe: Recipe) -> Document:
    settings = {field.name: getattr(recipe, field.name) for field in fields(recipe) if field.name != "n_jobs"}
    # Given folds and random generators belong to one fit, not to the model.
    for name in ("cv", "random_state"):
        settings[name] = settings[name] if isinstance(settings[name], int | np.integer) else None
    return {name: _to_json(value) for name, value in settings.items()}


def _to_json(value: Any) -> Any:
    if isinstance(value, Mapping):  # JSON's own keys would turn the class 1 into "1".
        return {"pairs": [_to_json(pair) for pair in value.items()]}
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, np.generic):
        return value.item()
    return [_to_json(each) for each in value] if isinstance(value, Iterable) else float(value)
