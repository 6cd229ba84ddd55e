"""Reads recordings without ROS. MCAP is read front to back with no index, so a file that was cut short opens too."""

import json
import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcap import records
from mcap.exceptions import McapError
from mcap.stream_reader import StreamReader
from rosbags.rosbag2 import Reader, ReaderError
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

from prism_core import ros_names
from prism_core.errors import InputError

FORMATS = (1,)
NEEDED = (ros_names.SETTINGS, ros_names.CYCLE)


class Recording:
    """A bag that holds planning cycles.

    Attributes:
        made_with: The planner's `task`, `settings`, `version` and `backend`.
        cut_short: Whether a file ends before its footer.
    """

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"cannot read {path}: No such file or directory")
        self._files = sorted([*path.glob("*.mcap"), *path.glob("*.db3")], key=_in_order) if path.is_dir() else [path]
        if not self._files:
            raise InputError(f"{path} holds no .mcap or .db3 file")
        self._types, self.cut_short = get_typestore(Stores.EMPTY), False
        topics, settings = Counter[str](), []
        for topic, kind, data in self._messages():
            topics[topic] += 1
            settings += [self._decode(data, kind).data] if topic == ros_names.SETTINGS else []
        if missing := [topic for topic in NEEDED if topic not in topics]:
            found = ", ".join(sorted(topics)) or "no message"
            raise InputError(f"{path} holds no planning cycles. Found: {found}. Missing: {', '.join(missing)}")
        if len(set(settings)) > 1:
            raise InputError(f"{path} holds planners with different settings: split it where the second one starts")
        self.cycle_count, self.made_with = topics[ros_names.CYCLE], _made_with(settings[0])

    def cycles(self) -> Iterator[Any]:
        """Each prism_msgs/PlannerCycle in turn, with the fields that it had when it was recorded."""
        return (self._decode(data, kind) for topic, kind, data in self._messages() if topic == ros_names.CYCLE)

    def _decode(self, data: bytes, kind: str) -> Any:
        try:
            return self._types.deserialize_cdr(data, kind)
        except (SerdeError, KeyError, ValueError, AssertionError, struct.error):
            raise InputError(f"a message of the type {kind} is damaged") from None

    def _messages(self) -> Iterator[tuple[str, str, bytes]]:
        """Topic, type and bytes. Types come from the bag's own definitions, so it outlives changes to prism_msgs."""
        for file in self._files:
            try:
                yield from self._mcap(file) if file.suffix == ".mcap" else self._sqlite(file)
            except (OSError, ReaderError, TypesysError) as error:
                raise InputError(f"cannot read {file} as a bag: {error}") from None

    def _mcap(self, file: Path) -> Iterator[tuple[str, str, bytes]]:
        schemas: dict[int, records.Schema] = {}
        channels: dict[int, tuple[str, str]] = {}
        with file.open("rb") as stream:
            try:
                for record in StreamReader(stream, record_size_limit=2**28).records:
                    if isinstance(record, records.Schema):
                        schemas[record.id] = record
                    elif isinstance(record, records.Channel):
                        schema = schemas[record.schema_id]
                        channels[record.id] = record.topic, schema.name
                        self._learn(record.topic, schema.name, schema.data.decode())
                    elif isinstance(record, records.Message):
                        yield *channels[record.channel_id], record.data
            except (McapError, struct.error, KeyError, ValueError):
                self.cut_short = True

    def _sqlite(self, file: Path) -> Iterator[tuple[str, str, bytes]]:
        with Reader(file) as reader:
            for connection in reader.connections:
                self._learn(connection.topic, connection.msgtype, connection.msgdef.data)
            yield from ((each.topic, each.msgtype, bytes(data)) for each, _, data in reader.messages())

    def _learn(self, topic: str, kind: str, definition: str) -> None:
        if topic in NEEDED:
            self._types.register(get_types_from_msg(definition, kind))


def _in_order(file: Path) -> tuple[int, str]:
    return len(file.name), file.name  # bag_2 before bag_10


def _made_with(text: str) -> dict[str, Any]:
    try:
        made_with = json.loads(text)
        version = made_with["format"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{ros_names.SETTINGS} does not hold a planner's settings") from None
    if version not in FORMATS:
        raise InputError(f"the recording has format {version}, which needs a newer PRISM")
    return made_with
