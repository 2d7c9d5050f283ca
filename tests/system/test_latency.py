"""Stage times, spinning, LTTng traces and the doctor."""
import collections
import json
import os
import pathlib
import re
import shutil
import signal
import subprocess
import tempfile
import time

import pytest
from running import PATIENCE, SANITIZED, process_field, wait_for
from support import CARTPOLE, CTRLCTL, ctrlctl, ctrlctl_json
from test_realtime_safety import NOTHING, Trapped

STAGES = ["wakeup", "read", "observe", "controller", "act", "write", "publish"]
ROOT = os.geteuid() == 0
# The capability lets it reach a build in root's home.
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=keep",
             "--inh-caps=+dac_override", "--ambient-caps=+dac_override"] if ROOT else []
# With a /run and a /dev/shm of its own, a session daemon of root's meets no other.
APART = ["unshare", "--mount", "sh", "-c",
         'mount -t tmpfs none /run && mount -t tmpfs none /dev/shm && exec "$@"', "sh"]


@pytest.fixture
def home(monkeypatch):
    for program in ("lttng", "babeltrace2"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    if ROOT and subprocess.run([*APART, "true"], timeout=PATIENCE).returncode:
        pytest.skip("root needs a mount namespace for a session daemon of its own")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        monkeypatch.setenv("LTTNG_HOME", folder)
        yield pathlib.Path(folder)


def begin_trace(daemon, *words, prefix=()):
    """Returns once it records, which it does until end_trace()."""
    beside = ["nsenter", "--mount", f"--target={daemon.pid}"] if ROOT else []
    process = subprocess.Popen([*beside, *prefix, CTRLCTL, "trace", "--socket", daemon.path,
                                "--json", f"--duration={PATIENCE}", *words],
                               stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert process.stderr.readline().startswith("Tracing"), process.communicate(timeout=PATIENCE)
    return process


def end_trace(process):
    process.send_signal(signal.SIGINT)
    output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    return json.loads(output)


def test_a_session_has_each_event_of_each_tick(start, home):
    daemon = start(CARTPOLE, sets=["controller.timeout=60"],
                   prefix=[*APART, *AS_NOBODY] if ROOT else [])
    ring = daemon.attach()
    tracing = begin_trace(daemon, "-o", home / "trace", prefix=AS_NOBODY)
    ring.next = ring.wait(2)
    daemon.load("formula", law="{force: 10}", timeout=60)
    ring.wait(400)
    daemon.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: process_field(daemon.threads()["ctrld-tick"], "State") == "T")
    time.sleep(0.01)
    daemon.process.send_signal(signal.SIGCONT)
    daemon.ask("stop")
    samples = ring.read(2)
    ring.wait(2)
    report = end_trace(tracing)

    text = subprocess.run(["babeltrace2", home / "trace"], capture_output=True, text=True,
                          check=True, timeout=PATIENCE).stdout
    ticks = collections.defaultdict(list)
    for name, tick in re.findall(r" ctrld:(\w+): .* tick = (\d+)", text):
        ticks[name].append(int(tick))
    within = {name: [tick for tick in found if samples["tick"][0] <= tick <= samples["tick"][-1]]
              for name, found in ticks.items()}
    assert report["whole"]
    assert within["wakeup"] == within["stages"] == list(samples["tick"])
    last = re.search(rf"ctrld:stages: .* tick = {samples['tick'][-1]},(.*)", text)[1]
    assert sum(map(int, re.findall(r"\d+", last)[:-1])) == samples["compute_ns"][-1]
    assert within.get("override", []) == list(samples["tick"][samples["overridden"] > 0])
    assert within["overrun"] == list(samples["tick"][samples["missed"] > 0])
    assert len(ticks["swap"]) == 1 and len(ticks["fault"]) == 1
    assert ticks["worker"] and ticks["certificate"]

    loop = report["loops"][0]
    assert loop["events"] == {name: len(ticks[name]) for name in loop["events"]}
    assert loop["worst"][0]["total_us"] == loop["stages_us"]["total"]["worst"] > 8000


def test_root_traces_an_unprivileged_daemon_and_the_slow_stage_is_named(start, plugins, home):
    daemon = start(sets=["rate=10"], prefix=[*APART, *AS_NOBODY] if ROOT else [])
    daemon.load(plugins("faulty"), fault="sleep", timeout=60)
    tracing = begin_trace(daemon)
    daemon.set(x=7)
    daemon.attach().wait(3)
    loop = end_trace(tracing)["loops"][0]
    assert any(tick["stage"] == "controller" and tick["stage_us"] > 3e4 for tick in loop["worst"])
    for tick in loop["worst"]:
        assert tick["stage"] in STAGES and tick["total_us"] >= tick["stage_us"]
        assert tick["stage_us"] <= loop["stages_us"][tick["stage"]]["worst"]


@pytest.mark.skipif(SANITIZED, reason="a sanitizer allocates, and locks no memory")
def test_a_traced_and_spinning_tick_makes_no_further_system_call(start, plugins, tmp_path, home):
    trapped = Trapped(lambda *rigs, sets, **options: start(
        *rigs, sets=[*sets, "rate=5000", "realtime.spin=true"], prefix=APART if ROOT else [],
        **options), plugins, tmp_path, "worker")
    maps = pathlib.Path(f"/proc/{trapped.daemon.status()['plugin']['pid']}/maps").read_text()
    assert "lttng" not in maps
    tracing = begin_trace(trapped.daemon)
    trapped.ring.wait(8000)  # more than one of LTTng's packets holds
    assert "hold" in end_trace(tracing)["loops"][0]["stages_us"]
    assert trapped.counts() == NOTHING, f"the last system call was number {trapped.last_call}"


def test_trace_says_what_is_missing(start, tmp_path, monkeypatch):
    daemon = start()
    assert "empty directory" in daemon.ctrlctl("trace", "-o", tmp_path, status=2).stderr
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "install the packages" in daemon.ctrlctl("trace", status=1).stderr
    for program, status in (("babeltrace2", 0), ("lttng", 1)):
        (tmp_path / program).write_text(f"#!/bin/sh\nexit {status}\n")
        (tmp_path / program).chmod(0o755)
    assert "no LTTng session daemon" in daemon.ctrlctl("trace", status=1).stderr


def test_status_times_each_stage_as_the_ring_does(start):
    daemon = start(CARTPOLE)
    ring = daemon.attach()
    ring.wait(300)
    status = daemon.status()
    assert status["stages_us"].keys() == {*STAGES[1:], "worker", "certificate"}
    for times in status["stages_us"].values():
        assert 0 < times["p50"] <= times["p99"] <= times["p999"] <= times["worst"]
    latencies = sorted(ring.read()["latency_ns"][:status["ticks"]] / 1e3)
    middle = len(latencies) // 2
    assert latencies[middle - 10] <= status["latency_us"]["p50"] <= latencies[middle + 10] * 1.04


@pytest.mark.parametrize("budget", [0.02, 0.5])
def test_spinning_starts_no_tick_early_and_keeps_to_its_budget(start, budget):
    daemon = start(sets=["rate=5000", f"realtime={{spin: true, spin_budget: {budget}}}"])
    samples = daemon.attach().read(1000)
    assert daemon.status()["spin"]["cpu_share"] <= budget
    offsets = samples["time_ns"] - 200000 * samples["tick"]
    assert offsets.min() >= offsets[0] - samples["latency_ns"][0] - 1


def test_the_doctor_has_a_remedy_for_each_finding():
    report = ctrlctl_json("doctor", "--duration", 0.1)
    findings = {finding["name"]: finding for finding in report["findings"]}
    assert findings.keys() >= {"kernel", "priority", "memory", "throttling", "governor",
                               "isolation", "cgroup", "latency", "rate"}
    assert all(finding["ok"] != bool(finding["remedy"]) for finding in findings.values())
    assert findings["kernel"]["ok"] == ("PREEMPT_RT" in os.uname().version)
    assert 0 < report["highest_rate"] <= 0.5e6 / report["latency_us"]["p999"]
    ctrlctl("doctor", "--cpu", 1000, status=2)

    powerless = ["setpriv", "--bounding-set=-sys_nice,-ipc_lock,-sys_resource"] if ROOT else []
    text = subprocess.run(["prlimit", "--rtprio=0", "--memlock=65536", *powerless, CTRLCTL,
                           "doctor", "--duration=0.01"], capture_output=True, text=True,
                          timeout=PATIENCE).stdout
    assert "FIX  priority" in text and "FIX  memory" in text
