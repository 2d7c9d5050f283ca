"""Loading, rolling back and tuning controllers while the loop runs."""
import hashlib
import os
import pathlib
import signal
import time

import numpy
import pytest
from running import (ARMED, PLUGINS, SANITIZED, both_isolations, is_gone, process_field, wait_for)
from support import build_plugin

SLEW = 500  # N/s
LIMITED = f"model.inputs.f.slew={SLEW}"


def assert_within_slew(samples):
    allowed = SLEW / 1000 * numpy.diff(samples["tick"])
    assert (abs(numpy.diff(samples["f"])) <= allowed + 1e-9).all()


def children(daemon):
    found = []
    for stat in pathlib.Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == daemon.pid:
                found.append(int(stat.parent.name))
        except (FileNotFoundError, ProcessLookupError):
            pass
    return found


def footprint(daemon):
    """Descriptors, mappings and resident kB, once the old controllers have been retired. A thread
    that retires one can slip through a look at the threads, so this takes the least of several."""
    looks = []
    for _ in range(10):
        daemon.status()
        wait_for(daemon.is_quiet)
        maps = pathlib.Path(f"/proc/{daemon.pid}/maps").read_text()
        looks.append((len(os.listdir(f"/proc/{daemon.pid}/fd")), maps.count("memfd:"),
                      int(process_field(daemon.pid, "RssAnon"))))
        time.sleep(0.01)
    return tuple(map(min, zip(*looks)))


@both_isolations
def test_a_thousand_swaps_leave_the_loop_armed_smooth_and_no_larger(start, plugins, isolation):
    daemon = start(sets=[LIMITED, f"controller.isolation={isolation}"])
    ring = daemon.attach()
    parts = []
    for swap in range(1000):
        large = {"table": 5e7, "delay": 0.2} if swap == 500 else {}
        daemon.load(plugins("probe"), offset=(-50, 50)[swap % 2], timeout=60, **large)
        parts.append(ring.read())
        if swap == 99:
            before = footprint(daemon)
    after = footprint(daemon)
    print("descriptors, mappings and kB:", before, after)

    samples = numpy.concatenate(parts)
    assert (samples["mode"] == ARMED).all()
    assert_within_slew(samples)
    assert set(samples["f.requested"]) >= {-50, 50}
    assert daemon.status()["plugin"]["isolation"] == isolation
    assert after[:2] == before[:2] and len(children(daemon)) == (isolation == "worker")
    assert SANITIZED or after[2] - before[2] < 1000


@both_isolations
def test_a_returning_controller_starts_from_the_applied_input(start, plugins, isolation):
    daemon = start(sets=[LIMITED, f"controller.isolation={isolation}"])
    ring = daemon.attach()
    daemon.wait_for(input={"f": 2})
    daemon.load(plugins("probe"), show="applied", offset=1, timeout=60)
    daemon.wait_for(input={"f": 3})
    daemon.load("formula", law="{f: -20}", timeout=60)
    daemon.wait_for(input={"f": -20})
    daemon.ctrlctl("rollback")
    assert daemon.wait_for(input={"f": -19})["controller"] == "probe"
    daemon.ctrlctl("rollback")
    assert daemon.wait_for(input={"f": -20})["controller"] == "formula"
    assert_within_slew(ring.read())


@both_isolations
def test_a_rebuilt_plugin_is_new_code_and_the_old_copy_is_kept(start, tmp_path, isolation):
    daemon = start(sets=[f"controller.isolation={isolation}"])
    path = tmp_path / "mine.so"
    for version in (11, 12):
        build_plugin(PLUGINS / "versioned.cpp", path, f"-DVERSION={version}")
        daemon.ctrlctl("load", "./mine.so", "timeout=60", cwd=tmp_path)
        plugin = daemon.wait_for(input={"f": version})["plugin"]
        assert plugin["path"] == str(path.resolve())
        assert plugin["hash"] == hashlib.sha256(path.read_bytes()).hexdigest()

    ring = daemon.attach()
    ring.read()
    with open(path, "r+b") as file:
        file.write(bytes(path.stat().st_size))
    assert (ring.read(20)["f"] == 12).all()
    assert daemon.load(path, ok=False)["bad_input"]
    daemon.ask("rollback")
    daemon.wait_for(input={"f": 11})


def test_the_isolation_stays_until_a_load_names_another(start):
    daemon = start()
    assert not daemon.ask("rollback", ok=False)["bad_input"]
    for given, expected in (({}, "worker"), ({"isolation": "inline"}, "inline"), ({}, "inline")):
        daemon.load("formula", law="{f: 1}", **given)
        assert daemon.status()["plugin"]["isolation"] == expected
    assert daemon.status()["settings"] == {"law.f": "1"}


@both_isolations
def test_tuning_is_whole_keeps_the_memory_and_is_logged(start, plugins, isolation):
    daemon = start(sets=[f"controller.isolation={isolation}"])
    daemon.load(plugins("probe"), show="retunes", offset=1, timeout=60)
    daemon.wait_for(input={"f": 1})
    ring = daemon.attach()
    ring.read()
    tick = daemon.tune("gain=10", "controller.offset=20")["tick"]
    daemon.wait_for(input={"f": 30})
    daemon.ctrlctl("tune", "gain=20")
    assert daemon.wait_for(input={"f": 60})["settings"]["offset"] == "20"
    samples = ring.read()
    assert list(dict.fromkeys(samples["f"])) in ([1, 30, 60], [30, 60])
    assert (samples["f"][samples["tick"] < tick] == 1).all()
    assert f'tuned ["gain=10", "controller.offset=20"] (tick {tick})' in daemon.log()

    daemon.tune("memory=1000")
    daemon.wait_for(input={"f": 20})
    for setting in ("plugin=lqr", "isolation=inline", "gian=1", "gain=.nan"):
        assert daemon.tune("offset=5", setting, ok=False)["bad_input"]
    assert daemon.status()["settings"]["offset"] == "20"
    daemon.ask("rollback")
    assert daemon.status()["controller"] == "formula"


def test_the_observer_is_tuned_without_a_new_controller(start):
    daemon = start(sets=["dob={bandwidth: 10}"])
    worker = daemon.status()["plugin"]["pid"]
    daemon.tune("dob.bandwidth=4*k")
    for setting in ("dob.bandwidth=1e9", "dob.bandwidth=-1", "dob.limit=1"):
        assert daemon.tune(setting, ok=False)["bad_input"]
    status = daemon.status()
    assert (status["settings"]["dob.bandwidth"], status["plugin"]["pid"]) == ("40", worker)


def test_new_pid_gains_give_no_kick(start):
    daemon = start(sets=["controller={plugin: pid, state: x, kp: 5, ki: 100, timeout: 60}",
                         "setpoint={x: 1}"])
    ring = daemon.attach()
    wait_for(lambda: daemon.status()["input"]["f"] > 5)
    for gains in (["kp=50", "ki=0"], ["kp=5", "ki=100"]):
        tick = daemon.tune(*gains)["tick"]
        samples = ring.read(20)
        # The first output of the new gains, however late its worker was, continues the last one.
        outputs = samples["f"][samples["tick"] >= samples["tick"][samples["tick"] < tick][-1]]
        gaps = 1 + samples["missed"].sum() + daemon.status()["late"]
        assert abs(numpy.diff(outputs)).max() < 0.6 * gaps
        assert daemon.status()["settings"]["kp"] == gains[0][3:]


@pytest.mark.parametrize("rate", [1000, 250, 40])
def test_the_steps_add_up_to_the_elapsed_time_at_any_divisor(start, plugins, rate):
    daemon = start()
    ring = daemon.attach()
    daemon.load(plugins("probe"), show="drift", offset=1, rate=rate, timeout=60)
    daemon.wait_for(input={"f": 1})
    ring.read()
    daemon.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: process_field(daemon.threads()["ctrld-tick"], "State") == "T")
    daemon.process.send_signal(signal.SIGCONT)
    assert ring.read(100)["f"] == pytest.approx(1, abs=1e-9)


def test_a_controller_made_for_another_period_is_refused(start, plugins):
    daemon = start()
    assert daemon.load(plugins("probe"), period=0.0015, ok=False)["bad_input"]
    assert daemon.load(plugins("probe"), period=0.02, rate=100, ok=False)["bad_input"]
    daemon.load(plugins("probe"), period=0.02)


def test_status_and_stop_answer_during_a_load_that_never_ends(start, plugins):
    daemon = start()
    first = daemon.status()["plugin"]["pid"]
    loader = daemon.connect()
    loader.send("load", plugin=str(plugins("faulty")), settings=["fault=spin", "at=create"])
    stuck, = wait_for(lambda: set(children(daemon)) - {first})
    daemon.ask("stop")
    assert daemon.status()["mode"] == "fault"
    assert os.sched_getscheduler(stuck) == os.SCHED_OTHER

    loader.close()
    daemon.load("formula", law="{f: 5}")
    wait_for(lambda: is_gone(stuck))


def test_a_worker_has_only_its_own_descriptors(start):
    daemon = start()
    daemon.connect().lease()
    daemon.load("formula", law="{f: 5}")
    folder = pathlib.Path(f"/proc/{daemon.status()['plugin']['pid']}/fd")
    kinds = [os.readlink(fd).split(":")[0] for fd in folder.iterdir() if int(fd.name) > 2]
    assert kinds == ["pipe", "pipe"]


def test_a_signal_ends_a_start_whose_controller_never_loads(start, plugins):
    daemon = start(sets=[f"controller={{plugin: {plugins('faulty')}, fault: sleep, at: create}}"],
                   options=["--load-timeout", 3600], ready=False)
    stuck, = wait_for(lambda: children(daemon))
    assert daemon.end(signal.SIGINT) == 0 and is_gone(stuck)


def test_large_settings_are_bounded(start, plugins):
    daemon = start()
    daemon.load(plugins("probe"), offset=3, show="x" * 100000)
    assert daemon.status()["settings"] == {"offset": "3", "...": "2 more"}
    nested = "[&a [1, 1, 1, 1, 1, 1, 1, 1], &b [" + "*a, " * 20 + "], [" + "*b, " * 200 + "]]"
    assert "20000 values" in daemon.load(plugins("probe"), show=nested, ok=False)["error"]
