"""Training settings: a preset, overridden by the user's YAML file, overridden by the caller."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml

from hdforge.spec.errors import InputError
from hdforge.spec.params import Params, require

PRESETS = Path(__file__).parent / "presets"
MAX_YAML_BYTES = 1 << 20

P = TypeVar("P", bound=Params)


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys, which hides a user's edit to the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"key '{key.value}' is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    require(path.stat().st_size <= MAX_YAML_BYTES, f"{path}: a settings file is at most 1 MiB")
    try:
        values = yaml.load(path.read_bytes(), _UniqueKeyLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: not UTF-8 or UTF-16 text; save it as UTF-8") from None
    require(isinstance(values, dict | None), f"{path}: expected lines of the form 'key: value'")
    return {str(key): value for key, value in (values or {}).items()}


def preset_names(kind: str) -> list[str]:
    return sorted(path.stem.removeprefix(f"{kind}.") for path in PRESETS.glob(f"{kind}.*.yaml"))


def load_config(
    schema: type[P],
    *,
    kind: str,
    preset: str,
    config: Path | Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> P:
    names = preset_names(kind)
    require(preset in names, f"no {kind} preset '{preset}'; the presets are {', '.join(names)}")
    values = read_yaml(PRESETS / f"{kind}.{preset}.yaml")
    values |= read_yaml(config) if isinstance(config, Path) else config or {}
    if seed is not None:
        require(seed >= 0, f"the seed is {seed}; it must be 0 or more")
        values["seed"] = seed
    return schema.parse(values, source=str(config) if isinstance(config, Path) else "settings")
