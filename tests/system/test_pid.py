"""The pid controller in closed loop, against closed forms."""
import numpy
import pytest
from scipy import signal

from support import CARTPOLE, ctrlctl, simulate

MASS = """
rate: 2000
model:
  states: {x: {unit: m}, v: {unit: m/s}}
  inputs: {force: {min: -100, max: 100}}
  disturbances: {load: {bound: 5}}
  dynamics: {x: v, v: force + load - v}
setpoint: {x: 1}
controller: {plugin: pid, state: x, kp: 12, ki: 8, kd: 5}
"""


@pytest.fixture
def rig(tmp_path):
    path = tmp_path / "mass.yaml"
    path.write_text(MASS)
    return path


@pytest.mark.parametrize("rate, tolerance", [(2000, 0.002), (200, 0.02)])
def test_step_response(rig, tmp_path, rate, tolerance):
    """X/R = C / (s^2 + s + C + 5 s/(0.02 s + 1)), with C = 12 + 8/s."""
    _, run = simulate(rig, tmp_path, 6, "controller.blend=0", "controller.filter=0.02",
                      f"controller.rate={rate}")
    numerator = numpy.polymul([12, 8], [0.02, 1])
    denominator = numpy.polyadd(numpy.polymul([1, 1, 12, 8], [0.02, 1]), [5, 0, 0])
    expected = signal.step((numerator, denominator), T=run["t"])[1]
    assert abs(run["x"] - expected).max() < tolerance
    assert run["force"][0] == 12


def test_only_an_integral_removes_a_load(rig, tmp_path):
    load = "plant={plugin: sim, disturbances: {load: -3}}"
    assert simulate(rig, tmp_path, 20, load)[0]["final"]["x"] == pytest.approx(1, abs=1e-6)
    summary, _ = simulate(rig, tmp_path, 20, load, "controller.ki=0")
    assert summary["final"]["x"] == pytest.approx(1 - 3 / 12, abs=1e-6)


@pytest.mark.parametrize("dob", ["off", "{bandwidth: 20}"])
def test_no_windup_in_a_long_saturation(rig, tmp_path, dob):
    _, run = simulate(rig, tmp_path, 45, "model.inputs.force={min: -1, max: 1}", "setpoint.x=20",
                      "rate=200", "plant={plugin: sim, disturbances: {load: -0.3}}", f"dob={dob}")
    assert (run["force"] == 1).mean() > 0.5
    assert run["x"].max() < 20.2 and run["x"][-1] == pytest.approx(20, abs=1e-3)


def test_an_angle_goes_the_short_way(rig, tmp_path):
    _, run = simulate(rig, tmp_path, 15, "model.states.x.periodic=true", "setpoint.x=3",
                      "plant={plugin: sim, initial: {x: -3}}")
    assert run["x"].max() <= -3 and run["x"][-1] == pytest.approx(3 - 2 * numpy.pi, abs=1e-4)


@pytest.mark.parametrize("loops", [
    "{x: {kp: -3, ki: -0.5, kd: -5}, theta: {kp: -50, kd: -12}}",
    "[{state: x, kp: -3, ki: -0.5}, {state: v, kp: -5}, {state: theta, kp: -50, kd: -12}]"])
def test_loops_sum_to_balance_a_pole(tmp_path, loops):
    summary, run = simulate(CARTPOLE, tmp_path, 20, "safety.filter=off",
                            f"controller={{plugin: pid, loops: {loops}}}")
    assert summary["violations"] == 0 and abs(run["x"][run["t"] > 15]).max() < 0.05


@pytest.mark.parametrize("sets, message", [
    (["controller={plugin: pid, kp: 1}"], "'state' is missing"),
    (["controller={plugin: pid, state: x}"], "no gain"),
    (["controller.state=y"], "no state 'y'"),
    (["controller.kpp=1"], "unknown key 'kpp'"),
    (["controller.kp=.nan"], "nan"),
    (["controller.filter=-1"], "filter"),
    (["controller.loops={x: {kp: 1}}"], "unknown key 'state'"),
    (["controller={plugin: pid, loops: []}"], "1 to 128"),
    (["controller={plugin: pid, loops: {x: 3}}"], "mapping"),
    (["model.inputs.brake={min: 0, max: 1}"], "'input' is missing"),
])
def test_bad_settings_are_refused(rig, sets, message):
    assert message in ctrlctl("check", rig, sets=sets, status=2).stderr
