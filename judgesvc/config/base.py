"""What every section of the config shares."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from judgesvc.core.errors import nearest_hint


class KeyProblem(ValueError):
    """A problem with `key`, which lies below the section that raises it."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def refuse_unknown_keys(given: Any, valid: set[str]) -> None:
    for key in given:
        if key not in valid:
            raise KeyProblem(str(key), f"unknown key; {nearest_hint(str(key), valid)}")


class Section(BaseModel):
    """A frozen mapping that refuses keys it does not know."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, given: Any) -> Any:
        if isinstance(given, dict):
            refuse_unknown_keys(given, {f.alias or name for name, f in cls.model_fields.items()})
        return given


def path_from(folder: Path, path: Path | str) -> Path:
    # Path.expanduser raises on `~name` for an unknown user, which a shell leaves alone.
    return folder / os.path.expanduser(path)  # noqa: PTH111


def _beside_the_config(path: Path, info: ValidationInfo) -> Path:
    return path_from(Path((info.context or {}).get("base_dir") or ""), path)


ConfigPath = Annotated[Path, AfterValidator(_beside_the_config)]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
