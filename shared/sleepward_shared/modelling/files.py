"""Models as typed, versioned JSON."""

import hashlib
from pathlib import Path
from typing import TypeVar

import msgspec

from sleepward_shared.errors import SleepwardError

ModelT = TypeVar("ModelT", bound=msgspec.Struct)
MODEL_FILE = "model.json"
CARD_FILE = "card.md"
_LARGEST_BYTES = 50_000_000


def read_model(path: Path, into: type[ModelT], kind: str) -> ModelT:
    """From a model's file, or from the folder that training wrote."""
    file = path / MODEL_FILE if path.is_dir() else path
    try:
        if file.stat().st_size > _LARGEST_BYTES:
            raise SleepwardError(f"{file} is too large to be an {kind} model.")
        return msgspec.json.decode(file.read_bytes(), type=into)
    except OSError as error:
        raise SleepwardError(f"Cannot read the {kind} model {file}: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SleepwardError(f"{file} is not an {kind} model that this version can use: {error}.") from error


def write_model(folder: Path, model: msgspec.Struct, card: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MODEL_FILE).write_bytes(msgspec.json.encode(model) + b"\n")
    (folder / CARD_FILE).write_text(card, encoding="utf-8")


def require_no_model(folder: Path) -> None:
    """Reports may name the model that is there, so training never replaces one."""
    if (folder / MODEL_FILE).exists():
        raise SleepwardError(f"{folder} already holds a model. Choose another folder.")
    if folder.exists() and not folder.is_dir():
        raise SleepwardError(f"{folder} is a file. A model is written to a folder.")


def identify(name: str, model: msgspec.Struct) -> str:
    """The name with a digest, which tells apart two models of one name."""
    # As it reads back from its file, where a 4 in a field of floats becomes 4.0.
    stored = msgspec.json.decode(msgspec.json.encode(model), type=type(model))
    return f"{name} ({hashlib.sha256(msgspec.json.encode(stored)).hexdigest()[:8]})"
