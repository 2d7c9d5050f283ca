"""Who may watch, command and load, and from where."""
import contextlib
import grp
import os
import shutil

import pytest
from running import PATIENCE, Connection
from support import SOURCE

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="taking other users' parts needs root")
WATCH, COMMAND, LOAD = [group for group in grp.getgrall() if 0 < group.gr_gid < 60000][:3]
GROUPS = ["--watch-group", WATCH.gr_name, "--command-group", COMMAND.gr_name,
          "--load-group", LOAD.gr_name]
NOBODY = 65534
PENDULUM = SOURCE / "config" / "pendulum.yaml"


@contextlib.contextmanager
def acting_as(groups, primary):
    before = os.getgroups(), os.getegid()
    os.setgroups(groups)
    os.setegid(primary)
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(before[1])
        os.setgroups(before[0])


def connect(daemon, *groups, primary=NOBODY):
    daemon.path.parent.chmod(0o755)
    with acting_as([group.gr_gid for group in groups], primary):
        return Connection(daemon.path)


def test_each_right_includes_those_below_and_a_refusal_names_the_group(start):
    daemon = start(options=GROUPS)
    assert daemon.path.stat().st_mode & 0o777 == 0o666
    requests = [(WATCH, "status", {}), (WATCH, "attach", {}), (WATCH, "stop", {}),
                (COMMAND, "reset", {}), (COMMAND, "arm", {}), (COMMAND, "set", {"values": ["x=1"]}),
                (COMMAND, "tune", {"settings": ["timeout=50"]}), (COMMAND, "disarm", {}),
                (LOAD, "load", {"plugin": "lqr"}), (LOAD, "reload", {}), (COMMAND, "rollback", {}),
                (COMMAND, "lease", {})]
    order = [WATCH, COMMAND, LOAD]
    for needed, request, members in requests:
        for held in range(-1, 3):
            if request == "rollback" or held <= order.index(needed):
                allowed = held >= order.index(needed)
                client = connect(daemon, *order[held:held + 1])
                reply = client.ask(request, ok=allowed, **members)
                assert allowed or f"group '{needed.gr_name}'" in reply["error"]
    connect(daemon, primary=LOAD.gr_gid).ask("disarm")


def test_with_no_group_the_socket_is_private_and_a_named_one_must_exist(start):
    usual = any(group.gr_name.startswith("ctrld-") for group in grp.getgrall())
    assert start().path.stat().st_mode & 0o777 == (0o666 if usual else 0o600)
    daemon = start(options=["--load-group", "no such group"], ready=False)
    assert daemon.process.wait(PATIENCE) == 2 and "no group" in daemon.log()


def test_users_with_no_right_take_nobodys_place(start):
    daemon = start(options=GROUPS)
    watcher = connect(daemon, WATCH)
    strangers = [connect(daemon) for _ in range(400)]
    strangers[-1].ask("status", ok=False)
    assert watcher.ask("status") and len(os.listdir(f"/proc/{daemon.pid}/fd")) < 50


def test_the_load_group_takes_files_only_from_the_plugin_directories(start, plugins, tmp_path):
    inside, beside = tmp_path / "plugins", tmp_path / "plugins-too"
    for folder in (inside, beside):
        folder.mkdir()
        shutil.copy(plugins("probe"), folder)
        shutil.copy(PENDULUM.with_suffix(".safetensors"), folder / "table")
    (inside / "link.so").symlink_to(beside / "probe.so")
    (inside / "way").symlink_to(beside)
    daemon = start(PENDULUM, options=[*GROUPS, "--plugin-dir", inside])
    loader, commander = connect(daemon, LOAD), connect(daemon, COMMAND)

    for folder in (beside, inside / "way", inside / ".." / beside.name):
        table = [f"table={folder}/table"]
        for request, members in [("load", {"plugin": f"{folder}/probe.so"}),
                                 ("load", {"plugin": "qpolicy", "settings": table}),
                                 ("tune", {"settings": table}),
                                 ("tune", {"settings": ["table=table"], "directory": str(folder)})]:
            assert "--plugin-dir" in loader.ask(request, ok=False, **members)["error"]
    loader.ask("load", ok=False, plugin=str(inside / "link.so"))
    reply = commander.ask("tune", ok=False, settings=[f"table={inside}/table"])
    assert f"group '{LOAD.gr_name}'" in reply["error"]

    daemon.tune(f"table={beside}/table")
    commander.ask("tune", settings=["timeout=50"])
    loader.ask("tune", settings=[f"table={inside}/table"])
    loader.ask("load", plugin=str(inside / "probe.so"))
    daemon.load(beside / "probe.so")
