import itertools
import os

import pytest

from harness import Lab

DOMAINS = itertools.count(os.getpid())


@pytest.fixture(scope="module")
def open_lab(tmp_path_factory):
    return lambda: Lab(tmp_path_factory.mktemp("logs"), domain=20 + next(DOMAINS) % 70)
