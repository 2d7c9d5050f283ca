"""A seeded campaign of faults against a running cart-pole with its filter on.

    pytest -s test_campaign.py --events 10000 --seed 2"""
import collections
import ctypes
import os
import pathlib
import random
import signal
import threading
import time

import numpy
from running import SANITIZED, process_field, wait_for
from support import BUILD, CARTPOLE

HORIZON = 2  # the weakest guarantee that promises anything
HEAD = numpy.dtype({"names": ["tick", "guarantee", "overridden"], "formats": ["u8", "u1", "u1"],
                    "offsets": [0, 29, 30], "itemsize": 32})


class Reader:
    """Reads through libctrld, whose promise it is that no sample is torn."""

    def __init__(self, daemon):
        self.library = ctypes.CDLL(str(BUILD / "ipc" / "libctrld.so.0"))
        self.library.ctrld_new.restype = ctypes.c_void_p
        self.client = ctypes.c_void_p(self.library.ctrld_new())
        assert self.library.ctrld_connect(self.client, bytes(daemon.path)) == 0
        assert self.library.ctrld_attach(self.client, None) == 0
        self.width = self.library.ctrld_column_count(self.client)

    def read(self, most):
        heads, rows = numpy.zeros(most, HEAD), numpy.zeros((most, self.width))
        count = self.library.ctrld_read_many(self.client, ctypes.c_void_p(heads.ctypes.data),
                                             ctypes.c_void_p(rows.ctypes.data), most)
        assert count >= 0
        return heads[:count], rows[:count]


class RingReader:
    """For a sanitized library, which Python cannot load."""

    def __init__(self, daemon):
        self.ring = daemon.attach()

    def read(self, _):
        samples = self.ring.read()
        return samples, numpy.column_stack([samples[name] for name in self.ring.names])


class Witness(threading.Thread):
    """Follows the newest samples. A second reader lags until the writer laps it, and must see the
    same."""

    def __init__(self, daemon):
        super().__init__(daemon=True)
        self.names = daemon.attach().names
        self.readers = [(RingReader if SANITIZED else Reader)(daemon) for _ in range(2)]
        self.counts = collections.Counter()
        self.seen = {}
        self.ending = self.finished = False
        self.start()

    def check(self, heads, rows):
        column = dict(zip(self.names, rows.T))
        covered = heads["guarantee"] >= HORIZON
        inside = (abs(column["x"]) <= 2.4) & (abs(column["theta"]) <= 0.5)
        torn = ((abs(column["t"] * 1000 - heads["tick"]) > 1e-3) |
                (column["override"] != heads["overridden"]))
        for tick, row in zip(heads["tick"], rows):
            digest = hash(row.tobytes())
            self.counts["torn"] += self.seen.setdefault(tick, digest) != digest
        self.counts.update(torn=int(torn.sum()), violations=int((covered & ~inside).sum()))
        return covered

    def run(self):
        while not self.ending:
            covered = self.check(*self.readers[0].read(1000))
            self.counts.update(samples=len(covered), guaranteed=int(covered.sum()))
            self.check(*self.readers[1].read(1))
            time.sleep(0.005)
        self.finished = True


class Campaign:
    """Each method that WEIGHTS names is an event."""

    WEIGHTS = {"kill_worker": 8, "stop_worker": 3, "spin_worker": 2, "kill_writer": 12,
               "spoil_ring": 20, "spoil_socket": 40, "crowd": 2, "never_read": 5, "load_at_once": 3,
               "push_hard": 5}

    def __init__(self, daemon, faulty, seed):
        self.daemon, self.faulty, self.random = daemon, str(faulty), random.Random(seed)
        self.counts = collections.Counter()
        self.deaf = collections.deque(maxlen=4)

    def request(self, name, **members):
        """For what the loop may rightly refuse in the state that the faults have left it in."""
        self.daemon.connection.send(name, **members)
        return self.daemon.connection.receive()["ok"]

    def signal_worker(self, number):
        pid = self.daemon.status()["plugin"].get("pid")
        if pid:
            os.kill(pid, number)  # the daemon reaps a worker only when it replaces it
        return pid

    def revive(self):
        self.daemon.set(x=self.random.uniform(-2, 2), v=0, theta=0, omega=0)
        self.request("load", plugin="lqr", settings=["rate=100"])
        if self.daemon.status()["mode"] == "fault":
            self.counts["faults"] += 1
            self.request("reset")
            self.request("arm")

    def await_loss(self):
        def is_lost():
            status = self.daemon.status()
            return status["mode"] != "armed" or "pid" not in status["plugin"]
        wait_for(is_lost)
        self.revive()

    def kill_worker(self):
        self.signal_worker(self.random.choice([signal.SIGKILL, signal.SIGTERM]))
        self.await_loss()

    def stop_worker(self):
        self.signal_worker(signal.SIGSTOP)
        self.await_loss()

    def spin_worker(self):
        self.daemon.set(x=0)
        self.daemon.load(self.faulty, fault="spin", output=0)
        self.daemon.set(x=7)
        self.await_loss()

    def push_hard(self):
        self.daemon.load("formula", law=f"{{force: {self.random.choice([-10, 10])}}}")

    def kill_writer(self):
        client = self.daemon.connect()
        ring = client.lease()
        writer = os.fork()
        if writer == 0:
            try:
                signal.alarm(10)
                while True:
                    ring.write(x=0.5, publish=ring.next < ring.progress() + ring.slots - 1)
            finally:
                os._exit(1)
        client.close()
        time.sleep(self.random.uniform(0, 0.003))
        os.kill(writer, signal.SIGKILL)
        os.waitpid(writer, 0)

    def spoil_ring(self):
        client = self.daemon.connect()
        ring = client.lease()
        for _ in range(self.random.randrange(20)):
            ring.write(expiry=self.random.choice([0, 0, -1, numpy.nan]),
                       x=self.random.choice([numpy.nan, numpy.inf, 1e300, -50, 1]))
        for _ in range(4):
            place = self.random.randrange(min(len(ring.memory), 4096) - 64)
            ring.memory[place:place + 64] = self.random.randbytes(64)
        client.close()

    def spoil_socket(self):
        packet = bytearray(b'{"version": 1, "request": "set", "values": ["x=0.5"]}')
        packet[self.random.randrange(len(packet))] = self.random.randrange(256)
        client = self.daemon.connect()
        client.socket.send(self.random.choice([
            packet, packet[:self.random.randrange(len(packet))], b"[" * 100000, bytes(140000),
            self.random.randbytes(self.random.randrange(1, 2000))]))
        client.socket.recv(1 << 17)
        client.close()

    def crowd(self):
        clients = [self.daemon.connect() for _ in range(200)]
        for client in clients:
            client.send(self.random.choice(["status", "attach"]))
        for client in clients[::10]:
            assert client.receive()["ok"]
            if client.descriptor is not None:
                os.close(client.descriptor)
        for client in clients:
            client.close()
        self.daemon.status()

    def never_read(self):
        client = self.daemon.connect()
        ring = client.attach()
        try:
            for _ in range(self.random.choice([1, 100])):
                client.send("status")
        except ConnectionError:
            pass  # cut off, as it should be once its replies have piled up
        self.deaf.append((client, ring))

    def load_at_once(self):
        clients = [self.daemon.connect() for _ in range(3)]
        for client in clients:
            client.send("load", plugin=self.random.choice(["lqr", "missing", self.faulty]))
        clients[0].close()
        for client in clients[1:]:
            client.receive()
            client.close()

    def run(self, count):
        for name in self.random.choices(list(self.WEIGHTS), self.WEIGHTS.values(), k=count):
            getattr(self, name)()
            self.counts[name] += 1

    def settle(self):
        """Returns the daemon's descriptors, mappings of rings and pages, and KiB of own memory."""
        self.deaf.clear()
        for _ in range(2):
            self.revive()
        process = pathlib.Path(f"/proc/{self.daemon.pid}")
        wait_for(self.daemon.is_quiet)
        self.daemon.set(x=0)
        return (len(os.listdir(process / "fd")), (process / "maps").read_text().count("memfd:"),
                int(process_field(self.daemon.pid, "RssAnon")))


def test_the_daemon_outlives_a_campaign_of_faults(start, plugins, pytestconfig):
    events = pytestconfig.getoption("events")
    daemon = start(CARTPOLE, lifetime=200 + events // 10)
    witness = Witness(daemon)
    campaign = Campaign(daemon, plugins("faulty"), pytestconfig.getoption("seed"))
    for name in campaign.WEIGHTS:
        getattr(campaign, name)()
    before = campaign.settle()
    campaign.run(events)
    after = campaign.settle()
    witness.ending = True
    witness.join()
    print(f"\n{dict(campaign.counts)}\n{dict(witness.counts)}\nheld before {before}, after {after}")

    assert witness.finished and witness.counts["guaranteed"] > 0
    assert (witness.counts["violations"], witness.counts["torn"]) == (0, 0)
    assert after[:2] == before[:2]
    assert SANITIZED or after[2] - before[2] < 2048
