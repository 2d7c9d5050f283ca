"""ctrlctl's live commands and libctrld, against a mock daemon written from docs/protocol.md."""

import fcntl
import json
import mmap
import os
import random
import re
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["CTRLD_BUILD"]).resolve()
COLUMNS = [("t", "s"), ("x", "m"), ("u", "N"), ("u.requested", "N")]
SLOT = 128
PATIENCE = 60


class Segment:
    def __init__(self, magic, labels, slots):
        self.slots = slots
        self.start = 256 + 128 * len(labels)
        self.fd = os.memfd_create("mock", os.MFD_ALLOW_SEALING)
        os.ftruncate(self.fd, self.start + slots * SLOT)
        self.memory = mmap.mmap(self.fd, 0)
        fcntl.fcntl(self.fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW)
        struct.pack_into("8s4Id", self.memory, 0, magic, 1, len(labels), slots, SLOT, 1e-3)
        for i, (name, unit) in enumerate(labels):
            struct.pack_into("64s64s", self.memory, 256 + 128 * i, name.encode(), unit.encode())
        self.count = 0

    def publish(self, x=0.0):
        n = self.count
        self.count += 1
        offset = self.start + n % self.slots * SLOT
        words = memoryview(self.memory).cast("Q")
        words[offset // 8] = 2 * n + 1
        struct.pack_into("Qq3I4B4d", self.memory, offset + 8, n, time.monotonic_ns(),
                         0, 7, 9, 1, 3, 0, 0, n / 1000, x, 2.0, 3.0)
        words[offset // 8] = 2 * n + 2
        words[128 // 8] = n + 1


class Mock:
    """Starts one client at a time, and lets the test answer it."""

    def __init__(self, folder):
        self.folder = folder
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.listener.bind(str(folder / "socket"))
        self.listener.listen()
        self.listener.settimeout(PATIENCE)
        self.ring = Segment(b"ctrld-s", COLUMNS, 1024)
        self.process = self.connection = None

    def start(self, *words, program=BUILD / "tools/ctrlctl"):
        self.connection = None
        self.process = subprocess.Popen(
            [program, *words], cwd=self.folder, text=True, errors="replace",
            env=dict(os.environ, CTRLD_SOCKET=str(self.folder / "socket")),
            stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def answer(self, reply=None, segment=None):
        if not self.connection:
            self.connection = self.listener.accept()[0]
            self.connection.settimeout(PATIENCE)
        request = json.loads(self.connection.recv(1 << 17))
        packet = json.dumps(reply or {"ok": True}).encode()
        socket.send_fds(self.connection, [packet], [segment.fd] if segment else [])
        return request

    def watch(self, *words):
        """Returns the first line, which shows that ctrlctl has attached."""
        self.start("watch", *words)
        assert self.answer(segment=self.ring)["request"] == "attach"
        return self.process.stdout.readline()

    def finish(self):
        out, err = self.process.stdout.read(), self.process.stderr.read()
        return self.process.wait(PATIENCE), out, err


@pytest.fixture
def mock(tmp_path_factory):
    daemon = Mock(tmp_path_factory.mktemp("mock"))
    yield daemon
    if daemon.process:
        daemon.process.kill()
        daemon.process.wait()


@pytest.mark.parametrize("word", ["arm", "disarm", "stop", "reset", "rollback"])
def test_one_word_requests(mock, word):
    mock.start(word, "--loop", "left", "--json")
    assert mock.answer() == {"version": 1, "request": word, "loop": "left"}
    assert mock.finish() == (0, '{"ok": true}\n', "")


def test_operands_go_as_typed(mock):
    here = {"version": 1, "directory": str(mock.folder.resolve())}
    for words, expected in [
        (["load", "./a.so", "Q={x: 1}"], dict(here, plugin="./a.so", settings=["Q={x: 1}"])),
        (["load", "pid"], dict(here, plugin="pid", settings=[])),
        (["tune", "kp=1e-3", "ki=0"], dict(here, settings=["kp=1e-3", "ki=0"])),
        (["set", "x=-pi/2"], {"version": 1, "values": ["x=-pi/2"]}),
    ]:
        mock.start(*words)
        assert mock.answer() == dict(expected, request=words[0])
        assert mock.finish() == (0, "", "")


@pytest.mark.parametrize("bad_input, status", [(True, 2), (False, 1)])
def test_a_refusal_sets_the_exit_status(mock, bad_input, status):
    mock.start("arm", "--json")
    mock.answer({"ok": False, "error": "not now", "bad_input": bad_input})
    assert mock.finish() == (status, '{"error": "not now"}\n', "ctrlctl: not now\n")


@pytest.mark.parametrize("words", [
    ["set"], ["set", "x", "1"], ["tune", "=1"], ["load"], ["set", b"x=\xff"], ["arm", "now"],
    ["watch", "--rate", "0"], ["watch", "--count", "1.5"], ["watch", "--duration", "nan"],
    ["watch", "--csv", "--json"], ["status", "--socket", "s" * 200]])
def test_bad_usage_sends_nothing(mock, words):
    mock.start(*words)
    assert mock.finish()[0] == 2
    mock.listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        mock.listener.accept()


def test_an_absent_daemon_is_named(mock):
    mock.start("status", "--socket", "absent")
    status, _, err = mock.finish()
    assert status == 1 and "cannot reach ctrld at absent" in err


def test_status(mock):
    loops = {"loops": [{"name": "rig", "mode": "fault", "controller": "pid", "ticks": 12,
                        "guarantee": "off", "state": {"x": 0.1, "v": None}, "rate": 1000.0,
                        "realtime": False, "cause": "x is NaN", "alarm": None, "new": [1]}]}
    mock.start("status", "--json")
    mock.answer(dict(loops, ok=True))
    assert json.loads(mock.finish()[1]) == loops
    mock.start("status")
    mock.answer(dict(loops, ok=True))
    assert mock.finish()[1].splitlines() == [
        "rig: fault, controller pid, guarantee off",
        "  CAUSE        x is NaN",
        "  rate         1000 Hz",
        "  ticks        12",
        "  state        x=0.1  v=null",
        "  realtime     no",
        "  new          [1]"]


def test_csv_has_every_tick_exactly_until_the_daemon_dies(mock):
    generator = random.Random(4)
    numbers = [generator.uniform(-1, 1) * 10.0 ** generator.randint(-300, 300) for _ in range(900)]
    assert mock.watch("--csv") == "t,x,u,u.requested\n"
    for x in numbers:
        mock.ring.publish(x)
    mock.connection.close()
    status, out, err = mock.finish()
    assert [float(line.split(",")[1]) for line in out.splitlines()] == numbers
    assert status == 1 and "ended" in err and "lost" not in err


def test_aligned_rows_come_ten_a_second(mock):
    heading = mock.watch("--count", "4")
    for _ in range(1000):
        mock.ring.publish(-1.23456789e-5)
    status, out, _ = mock.finish()
    assert status == 0 and heading.split() == ["t", "x", "u", "mode"]
    assert {len(line) for line in out.splitlines(True)} == {len(heading)}
    assert [line.split() for line in out.splitlines()[1:]] == [
        [f"0.{i}000", "-1.23457e-05", "2", "armed"] for i in range(4)]


def test_a_rate_that_does_not_divide_the_loops(mock):
    assert mock.watch("tick", "--csv", "--rate", "300", "--count", "7") == "t,tick\n"
    for _ in range(30):
        mock.ring.publish()
    assert [int(line.split(",")[1]) for line in mock.finish()[1].split()] == [
        0, 3, 7, 10, 13, 17, 20]


def test_json_lines(mock):
    mock.ring.publish(float("nan"))
    line = mock.watch("x", "guarantee", "latency_ns", "--json", "--count", "1")
    assert json.loads(line) == {"t": 0, "x": None, "guarantee": "invariant", "latency_ns": 7}
    assert mock.finish() == (0, "", "")


def test_lost_samples_are_counted(mock):
    mock.watch("--csv", "--count", "1024")
    mock.process.send_signal(signal.SIGSTOP)
    os.waitpid(mock.process.pid, os.WUNTRACED)
    for _ in range(1500):
        mock.ring.publish()
    mock.process.send_signal(signal.SIGCONT)
    status, out, err = mock.finish()
    assert status == 0 and len(out.split()) == 1024 and "lost 476 samples" in err


def test_a_silent_loop_ends_by_duration_or_interrupt(mock):
    mock.watch("--csv", "--duration", "0.05")
    assert mock.finish() == (0, "", "")
    mock.watch("--csv")
    mock.process.send_signal(signal.SIGINT)
    assert mock.finish() == (0, "", "")


def test_an_unknown_signal_lists_the_known(mock):
    assert mock.watch("y") == ""
    status, _, err = mock.finish()
    assert status == 2 and "'y'" in err and "t x u u.requested" in err


@pytest.mark.parametrize("language", [["cc", "-xc", "-std=c11"], ["c++", "-xc++"]])
def test_the_header_compiles_alone(language):
    subprocess.run([*language, "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only", "-",
                    f"-I{SOURCE}/ipc/include"], input=b"#include <ctrld/client.h>\n", check=True)


def test_the_manuals_program_runs_on_the_shared_library(mock):
    code = re.search(r"```c\n(.*?)```", (SOURCE / "docs/clients.md").read_text(), re.S)[1]
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    sanitize = [f"-fsanitize={option['value']}" for option in options
                if option["name"] == "b_sanitize" and option["value"] != "none"]
    program = mock.folder / "ramp"
    subprocess.run(["cc", "-Wall", "-Werror", *sanitize, "-xc", "-", f"-I{SOURCE}/ipc/include",
                    f"-L{BUILD}/ipc", f"-Wl,-rpath,{BUILD}/ipc", "-lctrld", "-o", program],
                   input=code.encode(), check=True)
    setpoints = Segment(b"ctrld-p", [("v", ""), ("x", "")], 256)
    mock.start(program=program)
    assert mock.answer(segment=mock.ring)["request"] == "attach"
    assert mock.answer(segment=setpoints)["request"] == "lease"
    while mock.process.poll() is None:
        mock.ring.publish(0.5)
        time.sleep(0.001)
    status, out, _ = mock.finish()
    assert status == 0 and out.endswith(" 0.5\n")
    assert [struct.unpack_from("QQdd", setpoints.memory, setpoints.start + n * SLOT)
            for n in (0, 100)] == [(1, 0b10, 0.1, 0.001), (101, 0b10, 0, 0.1)]
