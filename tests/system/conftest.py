import pytest

pytest.register_assert_rewrite("running")

from running import plugins, start  # noqa: E402, F401


def pytest_addoption(parser):
    parser.addoption("--events", type=int, default=150, help="the length of the fault campaign")
    parser.addoption("--seed", type=int, default=1, help="its seed")
