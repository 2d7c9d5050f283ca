"""record, dump and the flight recorder, on a real daemon."""
import csv
import io
import json
import os
import pathlib
import resource
import signal
import subprocess
import time

import numpy
import pytest
from running import CART, FAULT, PATIENCE, SANITIZED, wait_for
from support import CARTPOLE, CTRLCTL, ctrlctl, ctrlctl_json, read_csv


def columns(path):
    ctrlctl("export", path, "-o", path.with_suffix(".csv"))
    return read_csv(path.with_suffix(".csv"))


def events(path):
    return list(csv.DictReader(io.StringIO(ctrlctl("export", path, "--events").stdout)))


def replays(path, *words):
    """Returns the number of ticks."""
    result = ctrlctl_json("replay", path, *words)
    assert result["identical"] and result["ticks"] > 0, result
    return result["ticks"]


@pytest.fixture
def record():
    """record(daemon, path) is `ctrlctl record`, once it has begun."""
    processes = []

    def begin(daemon, path):
        processes.append(subprocess.Popen(
            [CTRLCTL, "record", path, "--json", "--socket", daemon.path], stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, text=True))
        wait_for(path.exists)
        return processes[-1]
    yield begin
    for process in processes:
        process.kill()
        process.communicate()


def finish(process, status=0):
    process.send_signal(signal.SIGINT)
    output, messages = process.communicate(timeout=PATIENCE)
    assert process.returncode == status, messages
    return json.loads(output)


def saved(daemon, count):
    """The flight recorder's last file, once it has saved so many."""
    wait_for(lambda: daemon.log().count("saved the") >= count)
    return pathlib.Path(daemon.status()["flight"]["last"])


def test_an_eventful_run_replays_from_its_start_and_its_middle(start, plugins, record, tmp_path,
                                                               pytestconfig):
    daemon = start(CARTPOLE, sets=["controller.timeout=60"])
    ring, path = daemon.attach(), tmp_path / "run.mcap"
    faulty = plugins("faulty")
    recorder = record(daemon, path)
    end = ring.progress() + 1000 * pytestconfig.getoption("--seconds")
    while ring.progress() < end:
        daemon.set(x=0.2)
        daemon.load("lqr", rate=100, timeout=60)
        daemon.tune("R.force=0.2", "dob.bandwidth=20")
        daemon.ask("excite", signal="noise", settings=["amplitude=0.3"])
        ring.wait(200)
        os.kill(daemon.pid, signal.SIGSTOP)
        time.sleep(0.03)
        os.kill(daemon.pid, signal.SIGCONT)
        daemon.load("formula", law="{force: 10}", timeout=60)
        ring.wait(300)
        daemon.load(faulty, output=0, timeout=60)
        os.kill(daemon.status()["plugin"]["pid"], signal.SIGSEGV)
        wait_for(lambda: "crash" in (daemon.status()["cause"] or ""))
        ring.wait(500)
    totals = finish(recorder)
    run, told = columns(path), events(path)
    assert totals["lost"] == 0 and totals["samples"] == len(run["t"]) == replays(path)
    assert 0 < replays(path, "--from", run["t"][-1] - 0.5) < totals["samples"]
    assert 0 < replays(path, "--from", run["t"][len(run["t"]) // 2] + 0.5) < totals["samples"]
    assert run["missed"].max() >= 20
    assert {"swap", "tune", "setpoint", "excitation", "failure"} <= {row["kind"] for row in told}
    assert [row["text"] for row in told if row["kind"] == "swap"][:3] == [
        "load lqr", "load formula", "load faulty.so"]
    print(totals, "missed", run["missed"].sum(), "overrides", run["override"].sum())


def test_a_duration_is_counted_in_ticks_and_a_dump_reaches_back(start, tmp_path):
    daemon = start()
    tick = daemon.set(x=3)["tick"]
    daemon.ctrlctl("record", "-o", "run.mcap", "--duration", 0.2, cwd=tmp_path)
    run = columns(tmp_path / "run.mcap")
    assert run["tick"][0] > tick and 0 < run["tick"][-1] - run["tick"][0] + run["missed"][0] < 200
    dump = tmp_path / json.loads(daemon.ctrlctl("dump", "--json", cwd=tmp_path).stdout)["file"]
    ticks = columns(dump)["tick"]
    assert ticks[0] <= tick and ticks[-1] >= run["tick"][-1] and replays(dump) == len(ticks)
    assert not daemon.state.exists()


def test_a_failed_start_leaves_the_old_file(start, tmp_path):
    daemon = start()
    path = tmp_path / "files" / "old.mcap"
    path.parent.mkdir()
    path.write_text("old")
    daemon.ctrlctl("record", path, "--loop", "other", status=2)
    daemon.ctrlctl("record", path, "--duration", 0, status=2)
    daemon.ctrlctl("record", path.with_suffix(".csv"), status=2)
    daemon.ctrlctl("record", status=2)
    daemon.ask("record", ok=False)
    daemon.ask("recording", ok=False)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (1000, -1))
    assert "too large" in daemon.ctrlctl("dump", "-o", path, status=1).stderr
    assert "limit on file size" in daemon.load("lqr", ok=False)["error"]
    assert list(path.parent.iterdir()) == [path] and path.read_text() == "old"


def test_the_file_opens_after_the_client_or_the_daemon_is_killed(start, record, tmp_path):
    daemon = start()
    paths = [tmp_path / "client.mcap", tmp_path / "daemon.mcap"]
    recorders = [record(daemon, path) for path in paths]
    size = paths[1].stat().st_size
    daemon.attach().wait(50)
    recorders[0].kill()
    wait_for(lambda: paths[0].read_bytes().endswith(b"MCAP0\r\n"))
    wait_for(lambda: paths[1].stat().st_size > size)
    daemon.attach().wait(50)
    daemon.end(signal.SIGKILL)
    assert recorders[1].wait(PATIENCE) == 1
    assert [ctrlctl_json("replay", path)["cut"] for path in paths] == [False, True]


def test_a_full_disk_costs_counted_samples_and_no_tick(start, record, tmp_path):
    daemon = start(options=["--flight-seconds", 0])
    ring, path = daemon.attach(), tmp_path / "run.mcap"
    recorder = record(daemon, path)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (path.stat().st_size + 100, -1))
    ring.wait(1500)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (-1, -1))
    ring.wait(700)
    totals = finish(recorder, status=1)
    assert totals["lost"] > 0 and "too large" in totals["error"]
    assert totals["samples"] == len(columns(path)["t"]) and replays(path)
    assert f"{totals['lost']} samples were lost" in [row["text"] for row in events(path)]
    assert daemon.status()["mode"] == "armed" and daemon.status()["flight"] is None


@pytest.mark.skipif(SANITIZED, reason="a sanitizer must be the first library")
def test_a_stalled_disk_costs_counted_samples_and_no_answer(start, plugins, record, tmp_path):
    flag, path = tmp_path / "stalled", tmp_path / "run.mcap"
    daemon = start(sets=["rate=10000", "controller.isolation=inline"],
                   options=["--flight-memory", 1],
                   environment={"LD_PRELOAD": str(plugins("stall")), "STALL_FILE": str(flag)})
    recorder = record(daemon, path)
    flag.touch()
    daemon.attach().wait(20000)
    daemon.load("formula", law="{f: sin(t)}")
    flag.unlink()
    totals = finish(recorder, status=1)
    run = columns(path)
    assert totals["lost"] == (numpy.diff(run["tick"]) - 1 - run["missed"][1:]).sum() > 0
    assert replays(path) == totals["samples"]


def test_a_flapping_alarm_makes_one_file(start):
    daemon = start(CARTPOLE, sets=["controller.timeout=60"])
    while daemon.log().count("has dropped") < 3:
        os.kill(daemon.pid, signal.SIGSTOP)
        time.sleep(0.03)
        os.kill(daemon.pid, signal.SIGCONT)
        assert daemon.attach().wait(550) < 30000
    assert daemon.end() == 0
    (path,) = daemon.state.glob("*.alarm.mcap")
    assert "alarm" in [row["kind"] for row in events(path)] and replays(path)


def test_the_flight_recorder_explains_a_fault(start, plugins):
    daemon = start(sets=["fallback=null"])
    daemon.load(plugins("faulty"), fault="nan", timeout=60)
    tick = daemon.set(x=7)["tick"]
    path = saved(daemon, 1)
    assert list(daemon.state.iterdir()) == [path] and path.name.endswith("-cart.fault.mcap")
    assert str(path) in daemon.log()
    told = {row["kind"]: row["text"] for row in events(path)}
    assert told["swap"] == "load faulty.so" and told["setpoint"] == "set x=7"
    assert told["fault"] in daemon.status()["cause"]
    run = columns(path)
    assert run["tick"][0] < tick < run["tick"][-1] and run["mode"][-1] == FAULT
    assert replays(path) == len(run["t"])


def test_the_cap_is_kept_for_each_kind_of_file(start, plugins, tmp_path):
    folder = tmp_path / "flight"
    folder.mkdir()
    old = [folder / f"2001010{day}T000000.000Z-cart.{kind}.mcap"
           for kind in ("fault", "failure") for day in (1, 2, 3)]
    for path in [*old, folder / "mine.failure.mcap"]:
        path.write_bytes(bytes(1_000_000))
    daemon = start(CART, options=["--flight-dir", "flight", "--flight-cap", 8])
    daemon.load(plugins("faulty"), fault="nan", timeout=60)
    daemon.set(x=7)
    daemon.wait_for(mode="fallback")
    daemon.ask("arm")
    assert daemon.end() == 0  # which finishes the file at once
    new = [path for path in folder.glob("*-cart.failure.mcap") if path not in old]
    assert new and all(replays(path) for path in new)
    assert [path.exists() for path in old] == [True] * 3 + [False, False, True]
    assert (folder / "mine.failure.mcap").exists()


def test_a_ring_that_has_wrapped_still_replays(start, tmp_path):
    daemon = start(sets=["rate=10000", "controller.isolation=inline"],
                   options=["--flight-memory", 1])
    daemon.load("formula", law="{f: sin(t)}")
    daemon.attach().wait(12000)
    daemon.ctrlctl("dump", "-o", tmp_path / "dump.mcap", status=None)
    run = columns(tmp_path / "dump.mcap")
    assert run["tick"][0] > 1000 and replays(tmp_path / "dump.mcap")
    assert numpy.all(numpy.diff(run["tick"]) > 0)


def test_a_folder_that_cannot_be_written_is_told(start, tmp_path):
    (tmp_path / "file").touch()
    daemon = start(options=["--flight-dir", tmp_path / "file" / "flight"])
    daemon.ask("stop")
    assert "--flight-dir" in wait_for(lambda: daemon.status()["flight"].get("error"))
