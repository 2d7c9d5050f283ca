"""The daemon as a service: a directory of rigs, reloads, hang-ups, and the manager's protocols."""
import os
import pathlib
import select
import signal
import socket
import subprocess
import time

import pytest
import yaml
from running import CART, DISARMED, PATIENCE, wait_for
from support import write_rig


def cart(**changes):
    return {**yaml.safe_load(CART.read_text()), **changes}


def regulated(gain, **changes):
    return cart(controller={"plugin": "lqr", "Q": {"x": gain, "v": 1}, "R": {"f": 1},
                            "timeout": 60}, **{"dob": {"bandwidth": 5}, **changes})


class Manager:
    def __init__(self, watchdog_us=200000):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind("")
        self.socket.settimeout(PATIENCE)
        self.environment = {"NOTIFY_SOCKET": "@" + self.socket.getsockname()[1:].decode(),
                            "WATCHDOG_USEC": str(watchdog_us)}

    def until(self, words):
        """The messages up to the first that has these words."""
        messages = [self.socket.recv(4096).decode()]
        while words not in messages[-1]:
            messages.append(self.socket.recv(4096).decode())
        return messages


def test_a_directory_stands_for_its_rigs_and_not_for_their_models(start, tmp_path):
    empty = start(tmp_path, ready=False)
    assert empty.process.wait(PATIENCE) == 2 and "there is no rig in" in empty.log()
    write_rig(tmp_path, cart()["model"], "a-model.yaml")
    write_rig(tmp_path, cart(name="second", model="a-model.yaml"), "c.yaml")
    write_rig(tmp_path, cart(name="first"), "b.yaml")
    write_rig(tmp_path, "an editor's", ".b.yaml")
    daemon = start(tmp_path)
    assert [loop["name"] for loop in daemon.ask("status")["loops"]] == ["first", "second"]

    write_rig(tmp_path, "rate: [", "b.yaml")
    write_rig(tmp_path, cart(name="second", setpoint={"x": 2}), "c.yaml")
    write_rig(tmp_path, cart(name="third"), "d.yaml")
    result = daemon.ctrlctl("reload", status=2)
    assert result.stdout == "second: applied setpoint.x\n"
    assert "first: nothing was changed" in result.stderr and "d.yaml is new" in result.stderr


def test_a_reload_applies_only_what_the_file_changed(start, tmp_path):
    daemon = start(write_rig(tmp_path, regulated(1, setpoint={"x": 1})))
    daemon.tune("R.f=3", "dob.bandwidth=7")
    daemon.set(x=4)
    assert "has not changed" in daemon.ctrlctl("reload").stdout
    write_rig(tmp_path, regulated(2, setpoint={"x": 1}, rate=1e3))
    assert daemon.ask("reload")["loops"] == [{"name": "cart", "applied": ["controller.Q.x"]}]
    status = daemon.status()
    assert [status["settings"][key] for key in ("Q.x", "R.f", "dob.bandwidth")] == ["2", "3", "7"]
    assert status["setpoint"]["x"] == 4

    write_rig(tmp_path, cart(setpoint={"x": 0.5}, dob={"bandwidth": 9}))
    daemon.process.send_signal(signal.SIGHUP)
    status = daemon.wait_for(controller="formula")
    assert status["setpoint"]["x"] == 0.5 and status["settings"]["dob.bandwidth"] == "9"
    daemon.ask("rollback")
    assert daemon.status()["settings"]["R.f"] == "3"


def test_a_refused_or_bad_reload_changes_nothing(start, tmp_path):
    daemon = start(write_rig(tmp_path, regulated(1)))
    model = cart()["model"]
    for changes, status, words in [
            ({"rate": 500, "model": {**model, "parameters": {"k": 3}}}, 1,
             "rate, model.parameters.k cannot change"),
            ({"model": {**model, "states": dict(reversed(model["states"].items()))}}, 1,
             "model.states"),
            ({"dob": "off"}, 1, "dob cannot"), ({"dob": {"bandwidth": -1}}, 2, "rig.yaml:")]:
        write_rig(tmp_path, regulated(2, setpoint={"x": 1}, **changes))
        assert words in daemon.ctrlctl("reload", status=status).stderr
    write_rig(tmp_path, regulated("much", setpoint={"x": 1}))
    daemon.ctrlctl("reload", status=2)
    status = daemon.status()
    assert (status["setpoint"]["x"], status["settings"]["Q.x"]) == (0, "1")


@pytest.mark.parametrize("nohup", [False, True])
def test_a_terminal_that_hangs_up_stops_the_daemon_unless_under_nohup(start, nohup):
    master, slave = os.openpty()
    script = ("trap '' HUP; " if nohup else "") + f'exec setsid --ctty "$@" <{os.ttyname(slave)}'
    daemon = start(prefix=["sh", "-c", script, "sh"])
    ring = daemon.attach()
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "reloaded" in daemon.log())
    os.close(slave)
    os.close(master)
    if nohup:
        ring.wait(50)
        assert daemon.status()["mode"] == "armed" and daemon.log().count("reloaded") == 1
    else:
        assert daemon.process.wait(PATIENCE) == 0 and ring.read()["mode"][-1] == DISARMED


def test_the_manager_hears_of_each_state(start):
    manager = Manager()
    daemon = start(environment=manager.environment)
    assert "STATUS=cart: armed, formula, guarantee off" in manager.until("READY=1")
    daemon.process.send_signal(signal.SIGHUP)
    assert "MONOTONIC_USEC=" in manager.until("RELOADING=1")[-1]
    manager.until("READY=1")
    daemon.process.terminate()
    manager.until("STOPPING=1")


def test_the_watchdog_is_fed_only_while_every_loop_ticks(start, plugins, tmp_path):
    manager = Manager(watchdog_us=100000)
    slow = write_rig(tmp_path, cart(name="slow", rate=2))
    daemon = start(CART, slow, environment=manager.environment)
    ring = daemon.attach(loop="slow")
    end = ring.progress() + 1
    while ring.progress() < end:
        assert not any("slow: stalled" in line for line in manager.until("WATCHDOG=1"))
    daemon.ask("load", loop="cart", plugin=str(plugins("faulty")),
               settings=["fault=sleep", "isolation=inline"])
    daemon.connect().send("set", loop="cart", values=["x=7"])

    def is_starved():
        ticks = daemon.status()["ticks"]
        while select.select([manager.socket], [], [], 0)[0]:
            manager.socket.recv(4096)
        time.sleep(0.2)
        return (daemon.status()["ticks"] == ticks and
                not select.select([manager.socket], [], [], 0)[0])
    manager.until("cart: stalled")
    wait_for(is_starved)
    daemon.end(signal.SIGKILL)


def test_an_inherited_socket_is_served_and_left_in_place(start, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    script = ("import os, socket, sys; s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET);"
              "s.bind(sys.argv[3]); s.listen(); os.dup2(s.fileno(), 3); os.set_inheritable(3, 1);"
              "os.environ.update(LISTEN_FDS='1', LISTEN_PID=str(os.getpid()));"
              "os.execv(sys.argv[1], sys.argv[1:])")
    daemon = start(path=path, prefix=["/usr/bin/python3", "-c", script])
    assert daemon.status()["mode"] == "armed"
    assert daemon.end() == 0 and path.exists()


def test_the_journal_gets_fields(start, tmp_path_factory):
    if subprocess.run(["unshare", "--mount", "true"], timeout=PATIENCE).returncode:
        pytest.skip("a private /run needs root")
    run = pathlib.Path(tmp_path_factory.mktemp("r"))
    (run / "systemd" / "journal").mkdir(parents=True)
    journal = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    journal.bind(str(run / "systemd" / "journal" / "socket"))
    journal.settimeout(PATIENCE)
    script = (f'mount --bind {run} /run && '
              'JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/2) exec "$@"')
    daemon = start(prefix=["unshare", "--mount", "sh", "-c", script, "sh"])
    daemon.ask("stop")
    entry = {}
    while entry.get("CTRLD_EVENT") != "fault":
        entry = dict(line.split("=", 1) for line in journal.recv(8192).decode().splitlines())
    assert (entry["PRIORITY"], entry["CTRLD_LOOP"]) == ("3", "cart")
    assert f"tick {entry['CTRLD_TICK']}," in entry["MESSAGE"] and daemon.log() == ""
