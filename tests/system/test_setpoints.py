"""Setpoints on the running daemon: `set`, the lease, streams and their expiry."""
import math
import os
import signal

import numpy
import pytest
from running import ARMED, DISARMED, FALLBACK, FAULT, wait_for


def test_set_is_whole_and_reads_expressions(start):
    daemon = start()
    ring = daemon.attach()
    tick = daemon.set(x="pi/2", v="2*k")["tick"]
    for bad in ("nan", "1/0", "sqrt(-1)", "x", ""):
        reply = daemon.set(x=5, v=bad, ok=False)
        assert reply["bad_input"] and "set v" in reply["error"]
    assert "'y'" in daemon.ctrlctl("set", "x=5", "y=1", status=2).stderr
    samples = ring.read(2)
    after = samples["tick"] >= tick
    assert (samples["x.setpoint"] == after * math.pi / 2).all()
    assert (samples["v.setpoint"] == after * 20).all()


def test_one_client_holds_the_lease_and_its_last_words_count(start):
    daemon = start(sets=["rate=50"])
    holder = daemon.connect()
    ring = holder.lease()
    assert daemon.status()["lease"] == os.getpid()
    assert "lease" in daemon.ctrlctl("set", "x=1", status=1).stderr
    daemon.ask("lease", ok=False)
    holder.ask("set", values=["x=1"])
    for value in range(200):
        ring.write(x=value)
    ring.write(x=-1, publish=False)
    holder.close()

    daemon.set(v=1)
    assert daemon.status()["setpoint"] == {"x": 199, "v": 1}
    daemon.connection.lease().write(x=3)
    daemon.wait_for(setpoint={"x": 3, "v": 1})


def test_a_latched_setpoint_outlives_a_stream_and_its_client(start):
    daemon = start(sets=["stream.on_expiry=default"])
    holder = daemon.connect()
    ring = holder.lease()
    ring.write(x=1)
    ring.write(v=2, expiry=0.02)
    holder.close()
    assert daemon.wait_for(expired=1)["setpoint"] == {"x": 1, "v": 0}
    assert (daemon.attach().read(50)["mode"] == ARMED).all()


@pytest.mark.parametrize("action, mode, setpoint", [
    ("fallback", FALLBACK, 0), ("stop", FAULT, 0), ("hold", ARMED, 4), ("default", ARMED, 0)])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_stream_expires_on_time_when_its_client_dies_or_freezes(start, action, mode, setpoint,
                                                                  number):
    daemon = start(sets=[f"stream.on_expiry={action}"])
    states = daemon.attach()
    client = os.fork()
    if client == 0:
        try:
            connection = daemon.connect()
            connection.lease().write(x=4, expiry=0.05)
            os.kill(os.getpid(), number)
        finally:
            os._exit(1)
    try:
        daemon.wait_for(expired=1)
    finally:
        os.kill(client, signal.SIGKILL)
        os.waitpid(client, 0)

    samples = states.read(2)
    begun = samples["tick"][samples["x.setpoint"] == 4][0]
    expired = samples["tick"] >= begun + 50
    assert (samples["mode"] == numpy.where(expired, mode, ARMED)).all()
    assert (samples["x.setpoint"][expired] == setpoint).all()
    assert (samples["x.setpoint"][~expired & (samples["tick"] >= begun)] == 4).all()
    wait_for(lambda: "a streamed setpoint expired" in daemon.log())


def test_nan_in_the_ring_is_refused_whole_and_named(start):
    daemon = start()
    ring = daemon.connection.lease()
    ring.write(x=1, v=math.nan)
    ring.write(x=1, expiry=-1)
    assert daemon.wait_for(refused=2)["setpoint"] == {"x": 0, "v": 0}
    wait_for(lambda: "for 'v', the value is not finite" in daemon.log())


def test_a_client_that_scribbles_on_its_ring_cannot_stop_the_loop(start):
    daemon = start(sets=["stream.on_expiry=hold"])
    ring = daemon.connection.lease()
    noise = numpy.random.default_rng(1).bytes(len(ring.memory))
    ring.memory[:] = noise
    for slot in range(ring.slots):
        offset = ring.first_slot + slot * ring.slot_size
        numpy.frombuffer(ring.memory, "u8", 1, offset)[0] = slot + 1
    assert daemon.wait_for(refused=ring.slots)["mode"] == "armed"
    daemon.ask("disarm")
    assert daemon.attach().read(1)["mode"][-1] == DISARMED
