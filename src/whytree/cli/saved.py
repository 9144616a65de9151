"""Opening a saved model, which commands without a table do without loading Arrow."""

from dataclasses import replace
from pathlib import Path

from whytree.cli.console import notice, work
from whytree.cli.options import FileOptions
from whytree.errors import missing_file
from whytree.model import Model, load


def open_model(path: str) -> Model:
    if not Path(path).exists():
        raise missing_file(Path(path))
    return work(f"Opening {path}", lambda say: load(path))


def with_gaps_of(model: Model, files: FileOptions) -> FileOptions:
    """The options, with the ``--na`` of the model's training added."""
    if gaps := model.fit_.source.na:
        notice(f"Reading {', '.join(map(repr, gaps))} as a gap, as in training.")
    return replace(files, na=[*gaps, *(files.na or ())])
