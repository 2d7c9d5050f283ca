import pytest

pytest.register_assert_rewrite("running")

from running import plugins, start  # noqa: E402, F401
