"""YAML as people type it. PyYAML alone follows YAML 1.1, in which 045 is 37, 1:30 is 90 and `no` is false."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

import yaml
from yaml.scanner import ScannerError

from prism_core.errors import InputError

MAX_DEPTH = 12
MAX_VALUES = 20_000  # aliases counted each time, so that a small file cannot stand for a huge one

TAG = "tag:yaml.org,2002:"
# Whatever else is typed stays text, and the schema makes of it the number, truth value or name that its key takes.
SCALARS: dict[str, tuple[str, Any]] = {
    "null": (r"~|null|Null|NULL|", lambda text: None),
    "bool": (r"true|True|TRUE|false|False|FALSE", lambda text: text.lower() == "true"),
    "int": (r"-?(0|[1-9][0-9]{0,30})", int),
    "float": (r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", float),
}


def parse(text: bytes | str, source: str, at: tuple[str, ...] = ()) -> Any:
    """The settings that stand `at` these keys, as plain data. Raises InputError, which names `source` and the line."""
    try:
        loader = _Loader(text)
        if (root := loader.get_single_node()) is None:
            root = yaml.ScalarNode(f"{TAG}null", "")
        _check_structure(root, at)
        return loader.construct_document(root)
    except RecursionError:
        raise InputError(f"{source} is nested deeper than {MAX_DEPTH} levels") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        kind = "" if isinstance(error, _Refused) else "not valid YAML: "
        raise InputError(f"{source}{line}: {kind}{error.problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{source} is not UTF-8 text") from None
    except ValueError as error:  # an escape that stands for no character
        raise InputError(f"{source}: not valid YAML: {error}") from None


def line_of(text: bytes, keys: Sequence[str | None]) -> int | None:
    """Where text that `parse` accepts states the value under these keys and indices, if it does."""
    line, node = None, _Loader(text).get_single_node()
    for key in keys:
        if (child := _children(node).get(key)) is None:
            return None
        line, node = child
    return line


def item_lines(text: bytes, key: str) -> list[int]:
    """Where each item of the list under a top-level key begins."""
    _, node = _children(_Loader(text).get_single_node()).get(key, (0, None))
    return [line for line, _ in _children(node).values()]


def _children(node: yaml.Node | None) -> dict[str | None, tuple[int, yaml.Node]]:
    """By key or index, each with its line."""
    if isinstance(node, yaml.MappingNode):
        return {name.value: (name.start_mark.line + 1, value) for name, value in node.value}
    items = node.value if isinstance(node, yaml.SequenceNode) else ()
    return {str(index): (item.start_mark.line + 1, item) for index, item in enumerate(items)}


class _Refused(yaml.MarkedYAMLError):
    """Valid YAML that settings may not hold."""

    def __init__(self, problem: str, node: yaml.Node) -> None:
        super().__init__(problem=problem, problem_mark=node.start_mark)


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: Any = {}  # noqa: RUF012
    yaml_constructors: ClassVar[Any] = {
        tag: yaml.SafeLoader.yaml_constructors[tag] for tag in (None, f"{TAG}str", f"{TAG}seq", f"{TAG}map")
    }

    def peek(self, index: int = 0) -> str:
        """Text that was pasted from a web page has no-break spaces."""
        return str(super().peek(index)).replace("\xa0", " ")

    def scan_to_next_token(self) -> None:
        """YAML allows a tab wherever it does not indent. PyYAML allows none."""
        super().scan_to_next_token()
        while self.peek() == "\t":
            mark, indents = self.get_mark(), self.allow_simple_key and not self.flow_level
            while self.peek() in " \t":
                self.forward()
            if indents and self.peek() not in "#\r\n\0":
                raise ScannerError(problem="a tab indents this line: use spaces", problem_mark=mark)
            super().scan_to_next_token()

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        """Keys are names, whatever they look like."""
        if not isinstance(node, yaml.MappingNode):
            raise _Refused("expected a section of keys", node)
        self.flatten_mapping(node)
        # Stored settings say `obstacles: null` for the task's own. With nothing after the key, none are listed.
        return {
            key.value: () if (key.value, value.value) == ("obstacles", "") else self.construct_object(value, deep)
            for key, value in node.value
        }

    def construct_typed(self, node: Any) -> Any:
        text, (pattern, convert) = self.construct_scalar(node), SCALARS[node.tag.removeprefix(TAG)]
        return convert(text) if re.fullmatch(pattern, text) else text


_Loader.add_implicit_resolver(f"{TAG}merge", re.compile(r"<<\Z"), None)
for _name, (_pattern, _) in SCALARS.items():
    _Loader.add_implicit_resolver(TAG + _name, re.compile(rf"({_pattern})\Z"), None)
    _Loader.add_constructor(TAG + _name, _Loader.construct_typed)


def _check_structure(root: yaml.Node, at: tuple[str, ...]) -> None:
    pending = [(root, 0, at)]
    for _ in range(MAX_VALUES):
        if not pending:
            return
        node, depth, keys = pending.pop()
        if keys == ("cell", "right") and (node.tag, node.value) == (f"{TAG}null", ""):  # to YAML, the same as null
            raise _Refused("cell.right has nothing after it: write null for a cell with one arm, or leave it out", node)
        if depth > MAX_DEPTH:
            raise _Refused(f"nested deeper than {MAX_DEPTH} levels", node)
        if isinstance(node, yaml.SequenceNode):
            pending += [(item, depth + 1, (*keys, "-")) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise _Refused("a key must be a name", key)
                if key.value in seen:
                    raise _Refused(f"the key '{key.value}' stands twice", key)
                seen.add(key.value)
                pending.append((value, depth + 1, keys if key.value == "<<" else (*keys, key.value)))
    raise _Refused(f"holds more than {MAX_VALUES} values", root)
