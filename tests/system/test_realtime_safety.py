"""The tick and the certifier never allocate, fault or make an unexpected system call.

tests/plugins/trap.c counts the first and the last from inside; the kernel counts the faults."""
import pathlib
import struct

import pytest
from running import SANITIZED, both_isolations, wait_for
from support import CARTPOLE

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer allocates, and locks no memory")
NOTHING = {"allocations": 0, "calls": 0, "faults": 0}


class Trapped:
    def __init__(self, start, plugins, folder, isolation):
        self.file = folder / "counts"
        self.file.write_bytes(bytes(32))
        self.daemon = start(
            CARTPOLE, sets=[f"controller.isolation={isolation}", "controller.timeout=60"],
            environment={"LD_PRELOAD": str(plugins("trap")), "TRAP_FILE": str(self.file)})
        self.ring = self.daemon.attach()
        self.ring.wait(100)
        self.threads = [self.daemon.threads()[name] for name in ("ctrld-tick", "ctrld-certify")]
        self.locked = self.daemon.status()["scheduling"]["locked"]
        self.warm = self.faults()

    def faults(self):
        stats = [pathlib.Path(f"/proc/{self.daemon.pid}/task/{thread}/stat").read_text().split()
                 for thread in self.threads]
        return sum(int(stat[9]) + int(stat[11]) for stat in stats) if self.locked else 0

    def counts(self):
        threads, allocations, calls, self.last_call = struct.unpack("=4q", self.file.read_bytes())
        assert threads == 2
        return {"allocations": allocations, "calls": calls, "faults": self.faults() - self.warm}

    def require_locked(self):
        if not self.locked:
            pytest.skip("page faults can be ruled out only with the right to lock memory")


@both_isolations
def test_nothing_is_trapped_across_setpoints_swaps_and_failures(start, plugins, tmp_path,
                                                                isolation):
    trapped = Trapped(start, plugins, tmp_path, isolation)
    daemon = trapped.daemon
    for turn in range(3):
        daemon.set(x=turn / 10)
        holder = daemon.connect()
        setpoints = holder.lease()
        setpoints.write(x=float("nan"))
        setpoints.write(x=0.2, expiry=0.01)
        holder.close()
        daemon.wait_for(expired=turn + 1)
        daemon.load("lqr", rate=100, timeout=60)
        daemon.tune("R.force=0.2", "dob.bandwidth=20")
        daemon.ask("load", shadow=True, plugin="lqr")
        daemon.ask("excite", signal="noise", settings=["amplitude=0.1"])
        daemon.ctrlctl("record", tmp_path / "run.mcap", "--duration", 0.05)
        daemon.load("formula", law="{force: 10}", timeout=60)
        trapped.ring.wait(200)
        daemon.ask("rollback")
    wait_for(lambda: daemon.status()["overrides"] > 0)
    daemon.load(plugins("faulty"), fault="segfault" if isolation == "worker" else "nan", timeout=60)
    daemon.set(x=7)
    trapped.ring.wait(50)
    for request in ("disarm", "stop", "reset"):
        daemon.ask(request)
    assert trapped.counts() == NOTHING, f"the last system call was number {trapped.last_call}"
    trapped.require_locked()


@pytest.mark.parametrize("fault, count", [("allocate", "allocations"), ("touch", "faults"),
                                          ("call", "calls")])
def test_the_trap_catches_an_inline_plugin(start, plugins, tmp_path, fault, count):
    trapped = Trapped(start, plugins, tmp_path, "inline")
    if count == "faults":
        trapped.require_locked()
    trapped.daemon.load(plugins("faulty"), fault=fault, output=0)
    assert trapped.counts() == NOTHING
    trapped.daemon.set(x=7)
    wait_for(lambda: trapped.counts()[count] > 0)
    assert {**trapped.counts(), count: 0} == NOTHING
