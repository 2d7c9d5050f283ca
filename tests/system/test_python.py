"""The Python client, as the build folder has it, against a real daemon."""
import os
import shutil
import signal
import subprocess
import sys
import threading

import numpy
import pytest

from running import CART, PATIENCE, SANITIZED, wait_for
from support import BUILD, CARTPOLE, SOURCE
from test_manual import blocks

pytestmark = pytest.mark.skipif(SANITIZED and "libasan" not in os.environ.get("LD_PRELOAD", ""),
                                reason="Python cannot load a library built with ASan")

PACKAGES = BUILD / "ipc" / "python"
sys.path.insert(0, str(PACKAGES))
import ctrld  # noqa: E402


def script(daemon, text, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", f"import signal; signal.alarm({PATIENCE})\n{text}"],
        env={**os.environ, "PYTHONPATH": str(PACKAGES), "CTRLD_SOCKET": str(daemon.path),
             **environment})


def assert_whole(samples):
    assert samples.lost == 0
    assert (numpy.diff(samples["tick"]) == samples["missed"][1:] + 1).all()


def test_the_manual_s_examples_run(start):
    daemon = start(CARTPOLE, sets=["safety=null", "controller.timeout=60"])
    text = "".join(blocks("python.md", "python"))
    patient = "import ctrld; ctrld.Client._expiry = lambda *_: 60\n"  # for a loaded machine
    assert script(daemon, patient + text).wait() == 0
    assert daemon.status()["settings"]["dob.bandwidth"] == "15"


def test_samples_are_the_ring_s_and_join_up(start):
    daemon = start()
    ring = daemon.attach()
    with ctrld.Client(daemon.path) as rig:
        tick = rig.set(x=0.25)
        first = rig.record(0.05, start=tick)
        second = rig.read(PATIENCE)
        assert (rig.name, rig.states, rig.inputs) == ("cart", ("x", "v"), ("f",))
        assert rig.units["v"] == "m/s"
        assert rig.latest()["tick"] > second["tick"][-1]
    assert first["tick"][0] == tick and first["tick"][-1] < tick + 50 <= second["tick"][0]
    assert set(first["mode"]) == {"armed"} and first.lost == second.lost == 0
    truth = ring.read()
    truth = truth[(truth["tick"] >= tick) & (truth["tick"] <= second["tick"][-1])]
    for name in (*ring.names, "tick", "time_ns", "missed", "latency_ns", "compute_ns"):
        numpy.testing.assert_array_equal(numpy.append(first[name], second[name]), truth[name])
    with pytest.raises(KeyError, match="x.setpoint"):
        first["y"]
    with pytest.raises(ctrld.Disconnected, match="closed"):
        rig.read()


def test_64_signals_at_10_khz_lose_nothing(start):
    with ctrld.Client(start(SOURCE / "tools" / "bench" / "wide.yaml").path) as rig:
        run = rig.record(0.5)
    assert run.table.shape[1] >= 64 and run.count > 0
    assert_whole(run)


def test_a_slow_reader_is_told_what_it_lost(start):
    """At this width and rate, the ring holds about a second."""
    states = [f"x{i}" for i in range(64)]
    daemon = start(sets=["rate=10000", "controller.isolation=inline",
                         "model.states={%s}" % ", ".join(f"{x}: {{}}" for x in states),
                         "model.dynamics={%s}" % ", ".join(f"{x}: f - {x}" for x in states)])
    with ctrld.Client(daemon.path) as reading, ctrld.Client(daemon.path) as recording:
        before = reading.read(PATIENCE)
        ring = daemon.attach()
        ring.wait(ring.slots + 100)
        with pytest.warns(ctrld.LossWarning):
            after = reading.read()
        assert 100 <= after.lost < after["tick"][-1] - before["tick"][-1]
        with pytest.warns(ctrld.LossWarning):
            assert recording.record(0.005, start=before["tick"][-1]).lost == 50
        assert_whole(recording.record(0.005))


def test_attach_exit_attach(start, tmp_path):
    """The second reader is installed by pip."""
    daemon = start()
    reading = "import ctrld; assert ctrld.Client().read(60).count"
    assert script(daemon, reading).wait() == 0
    source = shutil.copytree(SOURCE / "ipc" / "python", tmp_path / "source")
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps",
                    "--no-build-isolation", "--no-cache-dir", "--target", tmp_path / "site",
                    source], check=True, timeout=PATIENCE)
    assert (tmp_path / "site" / "ctrld" / "py.typed").exists()
    assert script(daemon, reading, PYTHONPATH=str(tmp_path / "site"),
                  CTRLD_LIBRARY=str(BUILD / "ipc" / "libctrld.so.0")).wait() == 0


def test_a_trajectory_keeps_to_the_loop_s_clock(start):
    daemon = start()
    times, x = [0, 0.1, 0.1, 0.3], [1, 2, 5, 7]
    with ctrld.Client(daemon.path) as rig:
        run = rig.follow(times, {"v": [0, -1, -4, -6], "x": x}, expiry=PATIENCE)
        status = daemon.wait_for(setpoint={"x": 7, "v": -6}, lease=None)
    assert_whole(run)
    assert status["expired"] == 0

    # Each setpoint is the trajectory's value at a whole tick, and none comes early.
    sent = run["x.setpoint"] != 0
    due = numpy.interp(run["x.setpoint"][sent], x, times) * 1000
    assert due == pytest.approx(due.round(), abs=1e-6)
    first = run["tick"][0] - run["missed"][0]
    assert (due.round() <= run["tick"][sent] - first).all()
    assert run["v.setpoint"][sent] == pytest.approx(1 - run["x.setpoint"][sent])
    assert not ((run["x.setpoint"] > 2) & (run["x.setpoint"] < 5)).any()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_frozen_script_stops_the_motion(start, number):
    daemon = start(sets=["stream.on_expiry=default"])
    mover = script(daemon, "import ctrld\n"
                   "try: ctrld.Client().follow([0, 100], {'x': [1, 2]})\n"
                   "except ctrld.Refused as error: exit(7 if 'expired' in str(error) else 1)")
    wait_for(lambda: (status := daemon.status())["setpoint"]["x"] >= 1 or status["expired"])
    mover.send_signal(number)
    daemon.wait_for(expired=1)
    mover.send_signal(signal.SIGCONT)
    assert mover.wait() == (7 if number == signal.SIGSTOP else -number)
    assert daemon.status()["setpoint"]["x"] == 0


def test_a_stop_from_another_thread_ends_a_trajectory(start):
    daemon = start()
    with ctrld.Client(daemon.path) as rig:
        stopper = threading.Thread(
            target=lambda: wait_for(lambda: rig.status()["setpoint"]["x"]) and rig.stop())
        stopper.start()
        with pytest.raises(ctrld.Refused, match="'fault'"):
            rig.follow([0, PATIENCE], {"x": [1, 2]}, expiry=PATIENCE)
        stopper.join()


def test_bad_input_changes_nothing(start):
    daemon = start()
    with ctrld.Client(daemon.path) as rig, ctrld.Client(daemon.path) as other:
        for call in (lambda: rig.set(y=1), lambda: rig.set(x=numpy.nan), lambda: rig.set(),
                     lambda: rig.tune(wrong=1), lambda: rig.tune(law=object()),
                     lambda: rig.load("formula", law={"f": "y"}), lambda: rig.record(numpy.nan),
                     lambda: rig.follow([0, 1], {"x": [1, numpy.inf]}),
                     lambda: rig.follow([1, 0], {"x": [1, 2]}), lambda: rig.follow([], {"x": []}),
                     lambda: rig.follow([0, 1], {"x": [1]}), lambda: rig.follow([0], {"y": [1]}),
                     lambda: rig.follow([0, 1], {"x": [1, 2]}, expiry=0),
                     lambda: rig.stream({"x\0": 1}), lambda: rig.stream({"x": 1}, expiry=0)):
            with pytest.raises(ctrld.BadInput):
                call()
        assert daemon.status()["setpoint"] == {"x": 0, "v": 0}
        rig.stream({"x": 1}, expiry=PATIENCE)
        with pytest.raises(ctrld.Refused, match="lease"):
            other.set(x=2)
        rig.release()
        other.set(x=2)


def test_events_have_their_ticks(start):
    daemon = start()
    with ctrld.Client(daemon.path) as rig:
        swapped = rig.load("formula", law={"f": numpy.float32(3)}, timeout=60)
        disarmed, armed = rig.disarm(), rig.arm()
        assert rig.events() == [ctrld.Event(swapped, "controller", "formula", True),
                                ctrld.Event(disarmed, "mode", "disarmed", True),
                                ctrld.Event(armed, "mode", "armed", True)]
        rig.stop()
        mode, cause = rig.events()
        run = rig.read()
        assert (mode.value, cause.kind) == ("fault", "cause") and "stop" in cause.value
        assert mode.tick == cause.tick == run["tick"][run["mode"] == "fault"][0]
        tick = daemon.load("lqr")["tick"]
        tuned = daemon.tune("R.f=2")["tick"]
        assert rig.events() == [ctrld.Event(tick, "controller", "lqr", True),
                                ctrld.Event(tuned, "tune", '["R.f=2"]', True)]


def test_several_loops_and_the_daemon_s_death(start, tmp_path):
    (tmp_path / "other.yaml").write_text(CART.read_text().replace("name: cart", "name: other"))
    daemon = start(CART, tmp_path / "other.yaml")
    with pytest.raises(ctrld.BadInput, match="cart, other"):
        ctrld.Client(daemon.path)
    with ctrld.Client(daemon.path, "other") as rig:
        rig.disarm()
        assert [loop["mode"] for loop in daemon.ask("status")["loops"]] == ["armed", "disarmed"]
        daemon.end(signal.SIGKILL)
        assert rig.read().count > 0
        start(tmp_path / "other.yaml", path=daemon.path)
        for call in (lambda: rig.read(PATIENCE), rig.arm, lambda: rig.record(1, start=0)):
            with pytest.raises(ctrld.Disconnected):
                call()
