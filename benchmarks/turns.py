"""Contestants in processes of their own, which take turns so that a change in the machine's speed hits them alike."""

import json
import subprocess
import sys
from collections.abc import Callable

ANSWER = "answer: "  # libraries print too


class Contestant:
    """A process that answers each line of JSON with one."""

    def __init__(self, *command: object, **options: object) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = subprocess.Popen(list(map(str, command)), **pipes, **options)

    def __call__(self, *arguments: object) -> object:
        print(json.dumps(arguments), file=self._process.stdin, flush=True)
        for line in self._process.stdout:
            if line.startswith(ANSWER):
                return json.loads(line.removeprefix(ANSWER))
            sys.stderr.write(line)
        raise SystemExit(f"{self._process.args} ended with {self._process.wait()}")


def serve(function: Callable[..., object]) -> None:
    """The other end."""
    for line in sys.stdin:
        print(ANSWER + json.dumps(function(*json.loads(line))), flush=True)
