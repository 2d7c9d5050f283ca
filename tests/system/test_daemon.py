"""Starting, commanding and ending the daemon: its socket, its rights and its clock."""
import math
import os
import resource
import select
import signal
import subprocess
import time

import numpy
import pytest
import yaml
from running import (ARMED, CART, CTRLD, FAULT, PATIENCE, SANITIZED, Connection, is_gone,
                     process_field, wait_for)
from support import CARTPOLE

WITHOUT_RIGHTS = ["prlimit", "--rtprio=0", "--memlock=65536"]
if os.geteuid() == 0:
    WITHOUT_RIGHTS += ["setpriv", "--bounding-set=-sys_nice,-ipc_lock,-sys_resource"]


def hardware(plugins, settings=""):
    return [f"plant={{plugin: {plugins('mock_hardware')}, {settings}}}", "realtime.required=false"]


def refusal(start, *rigs, **options):
    daemon = start(*rigs, ready=False, **options)
    return daemon.process.wait(PATIENCE), daemon.log()


def test_a_simulated_plant_starts_armed_and_status_has_all_that_is_documented(start):
    status = start(CARTPOLE, sets=["safety.filter=off", "controller.timeout=60"]).status()
    assert (status["name"], status["mode"], status["controller"]) == ("cartpole", "armed", "lqr")
    assert (status["rate"], status["cause"], status["guarantee"]) == (1000, None, "off")
    assert status["settings"]["R.force"] == "0.1" and status["settings"]["dob.bandwidth"] == "25"
    assert status["state"].keys() == {"x", "v", "theta", "omega"}
    assert status["compute_us"]["worst"] >= status["compute_us"]["mean"] > 0
    page = (CARTPOLE.parents[1] / "docs" / "protocol.md").read_text()
    assert [key for key in status if f"`{key}`" not in page] == []


def test_the_certifier_thread_arms_the_loop_again(start):
    daemon = start(CARTPOLE, sets=["plant.initial={}", "plant.disturbances={}"])
    daemon.ask("disarm")
    assert daemon.status()["guarantee"] == "off"

    def arm():  # a stall of the machine may refuse any one attempt
        daemon.connection.send("arm")
        return daemon.connection.receive()["ok"]
    wait_for(arm)
    wait_for(lambda: daemon.status()["guarantee"] == "invariant")


def test_a_start_that_cannot_be_certified_stays_disarmed_and_says_why(start):
    daemon = start(CARTPOLE, sets=["plant.initial={x: 2.39, v: 3}"])
    assert daemon.status()["mode"] == "disarmed" and "track" in daemon.status()["cause"]
    reply = daemon.ask("arm", ok=False)
    assert "cannot arm" in reply["error"] and not reply["bad_input"]


@pytest.mark.parametrize("good, bad", [("rate: 1000", "rate: fast"), ("law: {f: 2}", "law: {g: 2}"),
                                       ("name: cart", "realtime: {cpu: 1000}")])
def test_a_bad_rig_is_refused_before_anything_starts(start, plugins, tmp_path, good, bad):
    text = CART.read_text().replace(good, bad).replace("name: cart", "name: other")
    rig = tmp_path / "bad.yaml"
    rig.write_text(text)
    line = text[:text.index(bad)].count("\n") + 1
    status, log = refusal(start, CART, rig, sets=hardware(plugins, "journal: journal"))
    assert status == 2 and f"{rig}:{line}:" in log
    assert not (tmp_path / "journal").exists()


def test_two_loops_cannot_share_a_name(start):
    status, log = refusal(start, CART, CART)
    assert status == 2 and "cart.yaml:2:" in log and "already has a loop named 'cart'" in log


@pytest.mark.parametrize("words", [[], ["--sockt", "x"], ["--load-timeout", "nan", CART]])
def test_bad_usage_exits_with_2(words):
    result = subprocess.run([CTRLD, *words], capture_output=True, timeout=PATIENCE)
    assert result.returncode == 2 and result.stderr and not result.stdout


def test_several_loops_are_commanded_by_name_and_stopped_together(start, tmp_path):
    other = tmp_path / "other.yaml"
    other.write_text(CART.read_text().replace("name: cart", "name: other"))
    daemon = start(CART, other)
    assert daemon.ask("disarm", ok=False)["bad_input"]
    assert "other" in daemon.ask("disarm", loop="othr", ok=False)["error"]
    daemon.ask("disarm", loop="other")
    assert [loop["mode"] for loop in daemon.ask("status")["loops"]] == ["armed", "disarmed"]
    daemon.ctrlctl("stop")
    assert [loop["mode"] for loop in daemon.ask("status")["loops"]] == ["fault", "fault"]


def test_a_fault_latches_until_reset(start):
    daemon = start()
    daemon.ask("stop")
    assert (daemon.status()["cause"], daemon.status()["input"]) == ("emergency stop", {"f": 0})
    assert "reset" in daemon.ctrlctl("arm", status=1).stderr
    daemon.ask("disarm")
    assert daemon.status()["mode"] == "fault"
    daemon.ask("reset")
    assert (daemon.status()["mode"], daemon.status()["cause"]) == ("disarmed", None)
    daemon.ask("arm")
    daemon.wait_for(mode="armed", input={"f": 2})


def test_no_earlier_command_undoes_a_stop(start):
    daemon = start(sets=["rate=20"])
    daemon.ask("stop")
    others = [daemon.connect() for _ in range(4)]
    for other, request in zip(others, ["reset", "arm", "reset", "arm"]):
        other.send(request)
        daemon.status()
        daemon.status()
    daemon.ask("stop")
    for other in others:
        other.receive()
    assert daemon.status()["mode"] == "fault"


def test_a_stop_counts_from_a_client_that_leaves_at_once_and_among_too_many(start):
    daemon = start()
    ring = daemon.attach()
    idle = [daemon.connect() for _ in range(400)]
    hasty = daemon.connect()
    hasty.send("stop")
    hasty.close()
    wait_for(lambda: ring.read(1)["mode"][-1] == FAULT)
    assert len(os.listdir(f"/proc/{daemon.pid}/fd")) < len(idle)


def test_a_log_that_nobody_reads_does_not_hold_up_a_stop(start, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    pipe = os.open(tmp_path / "pipe", os.O_RDWR)
    daemon = start(prefix=["sh", "-c", 'exec "$@" 2>pipe', "sh"])
    while select.select([], [pipe], [], 0)[1]:
        os.write(pipe, bytes(4096))
    daemon.ask("disarm")
    daemon.ask("stop")
    assert daemon.status()["mode"] == "fault" and daemon.end() == 0
    os.close(pipe)


@pytest.mark.parametrize("request_, members", [
    ("dance", {}), ("load", {}), ("load", {"plugin": 3}), ("set", {}), ("set", {"values": [1]}),
    ("load", {"plugin": "lqr", "settings": "Q=1"}), ("load", {"plugin": "lqr", "directory": "a"}),
    ("tune", {}), ("tune", {"settings": ["rate"]}), ("tune", {"settings": ["dob.bandwidth=5"]})])
def test_a_malformed_request_is_bad_input(start, request_, members):
    daemon = start()
    assert daemon.ask(request_, ok=False, **members)["bad_input"]
    assert daemon.status()["mode"] == "armed"


def test_a_live_socket_is_refused_and_another_file_is_left_alone(start, plugins, tmp_path):
    first = start()
    status, log = refusal(start, sets=hardware(plugins, "journal: journal"))
    assert status == 1 and "another daemon" in log and not (tmp_path / "journal").exists()
    assert Connection(first.path).ask("status")

    notes = first.path.with_name("notes")
    notes.write_text("mine")
    assert refusal(start, path=notes)[0] == 2 and notes.read_text() == "mine"
    assert first.end() == 0 and not first.path.exists()


def test_a_daemon_killed_at_any_moment_restarts_clean(start):
    for delay in (0, 0.002, 0.004, 0.008, 0.012, 0.016, 0.024, 0.032):
        daemon = start(ready=False)
        time.sleep(delay)
        daemon.end(signal.SIGKILL)
    daemon = start()
    daemon.set(x=3)
    worker = daemon.status()["plugin"]["pid"]
    watcher = daemon.connect()
    watcher.attach()
    daemon.end(signal.SIGKILL)
    assert watcher.socket.recv(1) == b"" and daemon.path.exists()
    wait_for(lambda: is_gone(worker))
    assert start().status()["setpoint"]["x"] == 0


def test_readers_come_and_go(start):
    daemon = start()
    for _ in range(3):
        assert len(daemon.ctrlctl("watch", "x", "--csv", "--count", 5).stdout.splitlines()) == 6
    assert (daemon.attach().read(5)["mode"] == ARMED).all()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_runs_the_stop_actions_before_the_plant_closes(start, plugins, tmp_path, number):
    daemon = start(sets=[*hardware(plugins, "journal: journal"),
                         "model.inputs.f={slew: 20, stop: ramp}"])
    ring = daemon.attach()
    assert daemon.status()["mode"] == "disarmed"
    daemon.ask("arm")
    daemon.wait_for(input={"f": 2})
    assert daemon.end(number) == 0
    assert (tmp_path / "journal").read_text().splitlines() == ["open input=0 enabled=0",
                                                               "safe input=0 enabled=0"]
    samples = ring.read()
    assert (abs(numpy.diff(samples["f"])) <= 0.02 * numpy.diff(samples["tick"]) + 1e-12).all()


def test_the_plant_is_made_safe_even_if_the_tick_is_stuck(start, plugins, tmp_path):
    daemon = start(sets=hardware(plugins, "journal: journal"))
    daemon.load(plugins("faulty"), fault="sleep", isolation="inline")
    daemon.ask("arm")
    daemon.connect().send("set", values=["x=7"])
    tick = daemon.threads()["ctrld-tick"]
    ring = daemon.attach()

    def is_stuck():
        before = ring.progress()
        time.sleep(0.2)
        return ring.progress() == before and process_field(tick, "State") == "S"
    wait_for(is_stuck)
    assert daemon.end() == 1
    assert (tmp_path / "journal").read_text().splitlines()[-1].startswith("safe")


def test_without_rights_a_simulation_runs_and_says_so(start):
    daemon = start(prefix=WITHOUT_RIGHTS)
    status = daemon.status()
    assert not status["realtime"] and status["scheduling"] == {"priority": 0, "locked": False}
    assert "RLIMIT_RTPRIO" in status["warning"] and "not real-time" in daemon.log()
    assert status["mode"] == "armed"


def test_a_small_lock_limit_does_not_make_later_loads_fail(start, plugins):
    if 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < 8 << 20:
        pytest.skip("the limit on locked memory is below 8 MiB")
    daemon = start(prefix=[word.replace("=65536", f"={8 << 20}") for word in WITHOUT_RIGHTS])
    daemon.load(plugins("probe"), table=2e7, isolation="inline")
    assert process_field(daemon.pid, "VmLck") == "0"


def test_without_rights_hardware_needs_an_explicit_setting(start, plugins, tmp_path):
    sets = hardware(plugins, "journal: journal")
    status, log = refusal(start, prefix=WITHOUT_RIGHTS, sets=sets[:1])
    assert status == 1 and not (tmp_path / "journal").exists()
    for word in ("SCHED_FIFO", "LimitRTPRIO", "LimitMEMLOCK", "required: false"):
        assert word in log
    assert start(prefix=WITHOUT_RIGHTS, sets=sets).status()["mode"] == "disarmed"


@pytest.mark.skipif(SANITIZED, reason="a sanitizer locks no memory")
def test_threads_are_ranked_and_pinned_and_little_is_locked(start):
    cpu = min(os.sched_getaffinity(0))
    daemon = start(CARTPOLE, sets=[f"realtime={{cpu: {cpu}, priority: 50}}"])
    daemon.require_realtime()
    daemon.ask("disarm")
    daemon.load("lqr", timeout=60)
    worker = daemon.status()["plugin"]["pid"]
    ranked = [daemon.threads()["ctrld-tick"], daemon.threads()["ctrld-certify"], worker]
    assert [os.sched_getparam(thread).sched_priority for thread in ranked] == [50, 49, 48]
    assert [os.sched_getaffinity(thread) for thread in ranked] == [{cpu}] * 3
    assert os.sched_getscheduler(daemon.pid) == os.SCHED_OTHER
    locked = [int(process_field(pid, "VmLck")) for pid in (daemon.pid, worker)]
    assert min(locked) > 0 and sum(locked) * 1024 < 64e6


def test_a_stall_is_skipped_and_counted_with_no_burst_or_drift(start):
    daemon = start(sets=["model.dynamics.x=1"])
    ring = daemon.attach()
    for _ in range(3):
        daemon.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: process_field(daemon.threads()["ctrld-tick"], "State") == "T")
        time.sleep(0.02)
        daemon.process.send_signal(signal.SIGCONT)
        ring.wait(20)
    status = daemon.status()
    samples = ring.read()[:status["ticks"]]
    assert (samples["missed"] >= 18).sum() >= 3 and samples["missed"].sum() == status["missed"]
    assert (numpy.diff(samples["tick"]) == samples["missed"][1:] + 1).all()
    assert numpy.diff(samples["time_ns"]).min() >= 500000
    assert numpy.ptp(samples["time_ns"] - samples["tick"] * 1000000) <= 1000000
    assert samples["x"] == pytest.approx(samples["tick"] / 1000)
    assert status["mode"] == "armed"


def test_the_plant_can_be_the_time_base(start, plugins):
    samples = start(sets=hardware(plugins, "correction: 100000")).attach().read(100)
    corrections = 100000 * numpy.arange(len(samples))
    assert numpy.ptp(samples["time_ns"] - samples["tick"] * 1000000 - corrections) <= 1000000


def test_a_sensor_that_reads_nan_is_named_and_enters_no_state(start, plugins):
    daemon = start(sets=[*hardware(plugins, "nan_above: 1"), "dob={bandwidth: 10}"])
    ring = daemon.attach()
    daemon.ask("arm")
    assert "NaN or infinity for the sensor 'v'" in daemon.wait_for(mode="fault")["cause"]
    samples = ring.read(5)
    assert all(numpy.isfinite(samples[name]).all() for name in ring.names
               if "shadow" not in name and "divergence" not in name)


def test_an_angle_is_tracked_across_its_seam(start):
    daemon = start(sets=["model.states.x.periodic=true", "model.dynamics.v=f", "plant.plugin=sim",
                         "plant.initial={x: 3.1}", "setpoint={x: 3.1}",
                         "controller={plugin: lqr, Q: {x: 1e4}, R: {f: 0.01}, timeout: 60}"])
    ring = daemon.attach()
    daemon.set(x=-3.1)
    wait_for(lambda: abs(daemon.status()["state"]["x"] - (2 * math.pi - 3.1)) < 0.005)
    assert ring.read()["x"].min() > 3


def test_on_a_shared_core_a_long_search_for_a_certificate_gives_way(start, tmp_path):
    rig = yaml.safe_load(CARTPOLE.read_text())
    rig["safety"].update(rate=500, horizon=4)
    rig["controller"] = {"plugin": "formula", "law": {"force": 10}, "timeout": 60}
    (tmp_path / "slow.yaml").write_text(yaml.safe_dump(rig, sort_keys=False))
    daemon = start(CART, tmp_path / "slow.yaml",
                   prefix=["taskset", "-c", max(os.sched_getaffinity(0))])
    daemon.require_realtime()
    certifier = daemon.threads()["ctrld-certify"]
    wait_for(lambda: os.sched_getparam(certifier).sched_priority == 2)
    assert daemon.status(loop="cart")["mode"] == "armed"
