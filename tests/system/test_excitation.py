"""Excitation: its signals against SciPy and statistics, and its place in the chain."""
import numpy
import pytest
import scipy.signal
import scipy.stats
from numpy.testing import assert_allclose

from support import simulate, write_rig

RIG = """rate: 1000
model:
  states: {y: {}, z: {}}
  inputs: {u: {min: -9, max: 9}, w: {min: -9, max: 9}}
  dynamics: {y: u - y, z: w - z}
controller: {plugin: formula, law: {u: 0, w: 0}}
"""


@pytest.fixture
def run(tmp_path):
    rig = write_rig(tmp_path, RIG)
    return lambda duration, settings, *sets: simulate(rig, tmp_path, duration,
                                                      f"excitation={{{settings}}}", *sets)[1]


@pytest.mark.parametrize("sweep, method", [("log", "logarithmic"), ("linear", "linear")])
def test_a_chirp_passes_the_dob_whole(run, sweep, method):
    rows = run(3, f"signal: chirp, amplitude: {{u: 2}}, from: 0.5, to: 40, sweep: {sweep},"
               "start: 0.5, duration: 2", "dob.bandwidth=100")
    expected = numpy.zeros(3000)
    expected[500:2500] = 2 * scipy.signal.chirp(rows["t"][:2000], 0.5, 2, 40, method, phi=-90)
    assert_allclose(rows["u"], expected, atol=2e-3)
    assert_allclose(rows["u"] + rows["u.disturbance"], expected, atol=1e-9)
    assert not rows["w"].any()


@pytest.mark.parametrize("signal", ["prbs", "noise"])
def test_random_signals_are_white_seeded_and_held(run, signal):
    settings = f"signal: {signal}, amplitude: {{u: 1, w: 0.5}}, hold: 0.002"
    rows = run(20, settings)
    u, w = rows["u"][::2], 2 * rows["w"][::2]
    assert (rows["u"][1::2] == u).all()
    if signal == "prbs":
        assert set(u) == set(w) == {-1, 1}
    else:
        assert scipy.stats.kstest(u, "norm").pvalue > 0.001
    reseeded = run(20, settings + ", seed: 1")["u"][::2]
    for other in [numpy.ones_like(u), w, reseeded, *(numpy.roll(u, lag) for lag in range(1, 20))]:
        assert abs((u * other).mean()) < 0.04

    stalled = run(1, settings, "scenario.events=[{at: 0.1, stall: 7}]")["u"]
    assert (stalled[100:] == rows["u"][107:1000]).all()


@pytest.mark.parametrize("limit", ["slew=50", "max=0.5", "max=9"])
def test_anti_windup_does_not_fight_it(run, limit):
    """The controller's own state stands still, so only anti-windup could move its request."""
    rows = run(2, "signal: prbs, amplitude: {u: 1}, hold: 0.1, duration: 1.5",
               "model.dynamics.y=-y", "model.dynamics.z=u + w - z", f"model.inputs.u.{limit}",
               "controller={plugin: pid, state: y, input: u, kp: 1, ki: 5}")
    assert abs(rows["u.requested"]).max() < 1e-9
    assert (rows["u"].min(), rows["u"][-1]) == pytest.approx((-1, 0))


def test_it_is_silent_under_the_fallback_and_ends_with_disarming(run):
    rows = run(0.5, "signal: prbs, amplitude: {u: 1}",
               "fallback={policy: formula, law: {u: 0, w: 0}}", """scenario.events=[
               {at: 0.1, controller: crash}, {at: 0.2, command: arm},
               {at: 0.3, command: disarm}, {at: 0.4, command: arm}]""")
    assert (abs(rows["u"]) == numpy.repeat([1, 0, 1, 0, 0], 100)).all()
