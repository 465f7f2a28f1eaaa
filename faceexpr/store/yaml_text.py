"""Read YAML as people type it, without running anything from it."""

import re
from typing import Any

import yaml

from faceexpr.support.errors import FaceExprError

_MAX_CHARACTERS = 100_000


class _StrictLoader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys in silence, and expands aliases without bound."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = []
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            seen.append(key.value)
        return super().construct_mapping(node, deep)

    def fetch_alias(self) -> None:
        raise yaml.MarkedYAMLError(None, None, "use `extends`, not an alias", self.get_mark())


# YAML 1.1 takes 1e-3 for text.
_StrictLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?[0-9.]+[eE][-+]?[0-9]+$"), list("-+0123456789.")
)


def parse_yaml(text: str, origin: str) -> Any:
    if len(text) > _MAX_CHARACTERS:
        raise FaceExprError(f"{origin} is longer than the limit of {_MAX_CHARACTERS} characters.")
    try:
        return yaml.load(text, _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise FaceExprError(f"{origin}{line}: not valid YAML: {error.problem}.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise FaceExprError(f"{origin} is not valid YAML: {error}") from error
