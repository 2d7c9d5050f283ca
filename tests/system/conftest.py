import pytest

pytest.register_assert_rewrite("running")

from running import plugins, start  # noqa: E402, F401


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """However a test starts a daemon, its flight recorder keeps out of the user's own folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STATE_DIRECTORY", str(tmp_path_factory.mktemp("state")))
        yield


def pytest_addoption(parser):
    parser.addoption("--events", type=int, default=150, help="the length of the fault campaign")
    parser.addoption("--seed", type=int, default=1, help="its seed")
    parser.addoption("--seconds", type=int, default=2, help="the length of the replayed run")
