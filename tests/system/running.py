"""A real daemon for tests: the fixtures `start` and `plugins`, and what they return.

It speaks docs/protocol.md itself, so the tests also check that page."""
import json
import mmap
import os
import pathlib
import signal
import socket
import struct
import subprocess
import tempfile
import time

import numpy
import pytest

from support import BUILD, SOURCE, build_plugin, ctrlctl

CTRLD = BUILD / "daemon" / "ctrld"
CART = SOURCE / "tests" / "system" / "cart.yaml"
PLUGINS = SOURCE / "tests" / "plugins"
DISARMED, ARMED, FALLBACK, FAULT = range(4)
PATIENCE = 60  # s, for anything that should happen at once
LIFETIME = 200  # s after which a daemon is killed, since it may be spinning under SCHED_FIFO
SANITIZED = b"__asan_init" in CTRLD.read_bytes()
both_isolations = pytest.mark.parametrize("isolation", ["worker", "inline"])


def wait_for(condition):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
    return value


def process_field(pid, name):
    """The first word of a line of /proc/PID/status."""
    lines = pathlib.Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(name + ":"))


def is_gone(pid):
    try:
        return process_field(pid, "State") == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


class Segment:
    def __init__(self, descriptor, access):
        self.memory = mmap.mmap(descriptor, 0, access=access)
        os.close(descriptor)
        count, self.slots, self.slot_size = struct.unpack_from("=3I", self.memory, 12)
        self.names = [self.memory[256 + 128 * i:320 + 128 * i].rstrip(b"\0").decode()
                      for i in range(count)]
        self.first_slot = 256 + 128 * count

    def progress(self):
        return struct.unpack_from("=Q", self.memory, 128)[0]


class StateRing(Segment):
    def __init__(self, descriptor):
        super().__init__(descriptor, mmap.ACCESS_READ)
        head = [("sequence", "u8"), ("tick", "i8"), ("time_ns", "i8"), ("missed", "u4"),
                ("latency_ns", "u4"), ("compute_ns", "u4"), ("mode", "u1"), ("guarantee", "u1"),
                ("overridden", "u2")]
        names, formats = zip(*head, *((name, "f8") for name in self.names))
        layout = numpy.dtype({"names": names, "formats": formats, "itemsize": self.slot_size})
        self.table = numpy.frombuffer(self.memory, layout, self.slots, self.first_slot)
        self.next = 0

    def wait(self, ticks):
        """Returns the number of samples after so many further ticks."""
        end = self.progress() + ticks
        wait_for(lambda: self.progress() >= end)
        return end

    def read(self, more=0):
        """Every sample since the last call, or since tick 0, after `more` further ticks."""
        end = self.wait(more)
        numbers = numpy.arange(self.next, end)
        samples = self.table[numbers % self.slots]
        assert (samples["sequence"] == 2 * numbers + 2).all(), "samples were lost"
        self.next = end
        return samples


class SetpointRing(Segment):
    def __init__(self, descriptor):
        super().__init__(descriptor, mmap.ACCESS_WRITE)
        self.next = 0

    def write(self, expiry=0, publish=True, **values):
        states = sorted(self.names.index(name) for name in values)
        slot = self.first_slot + self.next % self.slots * self.slot_size
        struct.pack_into(f"=Qd{len(states)}d", self.memory, slot + 8, sum(1 << i for i in states),
                         expiry, *(values[self.names[i]] for i in states))
        if publish:
            self.next += 1
            numpy.frombuffer(self.memory, "u8", 1, slot)[0] = self.next


class Connection:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.close()
            raise
        self.socket.settimeout(PATIENCE)
        self.descriptor = None

    def close(self):
        self.socket.close()

    def send(self, request, **members):
        self.socket.send(json.dumps({"version": 1, "request": request, **members}).encode())

    def receive(self):
        packet, descriptors, _, _ = socket.recv_fds(self.socket, 1 << 17, 1)
        self.descriptor = descriptors[0] if descriptors else None
        return json.loads(packet)

    def ask(self, request, ok=True, **members):
        self.send(request, **members)
        reply = self.receive()
        assert reply["ok"] == ok, reply
        return reply

    def attach(self, **members):
        self.ask("attach", **members)
        return StateRing(self.descriptor)

    def lease(self, **members):
        self.ask("lease", **members)
        return SetpointRing(self.descriptor)


def pairs(values):
    return [f"{key}={value}" for key, value in values.items()]


class Daemon:
    """`prefix` is a command that ends by executing the daemon, such as setpriv."""

    def __init__(self, path, log, rigs, sets=(), options=(), prefix=(), environment=None,
                 lifetime=LIFETIME):
        self.path = path
        self.log_path = log
        self.state = log.parent / "state"
        self.connection = None
        command = [*prefix, CTRLD, "--socket", path, *options, *rigs]
        for assignment in sets:
            command += ["--set", assignment]
        # A pending alarm survives exec, and ends the daemon even if the test is killed.
        with open(log, "w") as stream:
            self.process = subprocess.Popen(
                [str(word) for word in command], stderr=stream, cwd=log.parent,
                env={**os.environ, "STATE_DIRECTORY": str(self.state), **(environment or {})},
                preexec_fn=lambda: signal.alarm(lifetime))
        self.pid = self.process.pid

    def wait_until_ready(self):
        def connect():
            assert self.process.poll() is None, self.log()
            try:
                return self.connect()
            except (FileNotFoundError, ConnectionRefusedError):
                return None
        self.connection = wait_for(connect)
        wait_for(lambda: all(loop["ticks"] for loop in self.ask("status")["loops"]))

    def connect(self):
        return Connection(self.path)

    def log(self):
        return self.log_path.read_text()

    def ask(self, request, **members):
        return self.connection.ask(request, **members)

    def attach(self, **members):
        return self.connection.attach(**members)

    def status(self, **members):
        return self.ask("status", **members)["loops"][0]

    def load(self, plugin, ok=True, **settings):
        return self.ask("load", ok=ok, plugin=str(plugin), settings=pairs(settings))

    def tune(self, *settings, ok=True):
        return self.ask("tune", ok=ok, settings=settings)

    def set(self, ok=True, **values):
        return self.ask("set", ok=ok, values=pairs(values))

    def ctrlctl(self, *words, **options):
        return ctrlctl(*words, "--socket", self.path, **options)

    def wait_for(self, **members):
        """Returns the first status that has these members."""
        def match():
            status = self.status()
            return status if all(status[key] == members[key] for key in members) else None
        return wait_for(match)

    def threads(self):
        """Thread ids by name."""
        found = {}
        for task in pathlib.Path(f"/proc/{self.pid}/task").iterdir():
            try:
                found[(task / "comm").read_text().strip()] = int(task.name)
            except (FileNotFoundError, ProcessLookupError):
                pass
        return found

    def is_quiet(self):
        """Whether no controller is being made or retired. A new thread starts as "ctrld"."""
        threads = self.threads()
        return "ctrld-setup" not in threads and threads["ctrld"] == self.pid

    def require_realtime(self):
        status = self.ask("status")["loops"][0]
        if not status["realtime"]:
            pytest.skip(f"needs real-time rights: {status['warning']}")

    def end(self, number=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(number)
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            if self.connection:
                self.connection.close()


@pytest.fixture
def start(tmp_path):
    """start(RIG..., sets=[...]) gives a running Daemon, which must end cleanly after the test."""
    daemons = []

    def start_daemon(*rigs, ready=True, path=None, **options):
        daemon = Daemon(path or pathlib.Path(folder) / "socket",
                        tmp_path / f"ctrld{len(daemons)}.log", rigs or [CART], **options)
        daemons.append(daemon)
        if ready:
            daemon.wait_until_ready()
        return daemon

    # A socket's path is too short for pytest's folders.
    with tempfile.TemporaryDirectory(prefix="ctrld") as folder:
        yield start_daemon
        ends = [(daemon, daemon.end()) for daemon in daemons if daemon.process.returncode is None]
    for daemon, status in ends:
        assert status == 0, daemon.log()
    for daemon in daemons:
        assert "ERROR: LeakSanitizer" not in daemon.log(), daemon.log()


@pytest.fixture(scope="session")
def plugins(tmp_path_factory):
    """plugins("probe") is the path of tests/plugins/probe.c, built."""
    folder = tmp_path_factory.mktemp("plugins")

    def build(name):
        output = folder / f"{name}.so"
        if not output.exists():
            build_plugin(PLUGINS / f"{name}.c", output, "-D_GNU_SOURCE")
        return output
    return build
