"""`ctrlctl sim` and the `sim` plant, against closed forms."""
import math

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

from support import CARTPOLE, ctrlctl, ctrlctl_json, read_csv, simulate, write_rig

MODEL = """
  parameters: {k: 2}
  states: {x: {unit: m}}
  inputs: {u: {min: -100, max: 100}}
  disturbances: {d: {bound: 1}}
  dynamics: {x: k*u + d}
"""
REST = "rate: 100\ncontroller: {plugin: formula, law: {u: 1}}\n"
NAN_AFTER_A_SECOND = "controller.law.u=3 + sqrt(max(0.995 - t, -1)) - sqrt(abs(0.995 - t))"


@pytest.fixture
def rig(tmp_path):
    return write_rig(tmp_path, "model:" + MODEL + REST)


@pytest.fixture
def run(rig, tmp_path):
    """The columns of a run of the rig, with some settings."""
    return lambda *sets, duration=2, **options: simulate(rig, tmp_path, duration, *sets,
                                                         **options)[1]


def test_the_csv_has_a_row_for_each_tick(tmp_path):
    summary, columns = simulate(CARTPOLE, tmp_path, 2)
    assert list(columns)[:9] == ["t", "x", "v", "theta", "omega", "force", "force.requested",
                                 "force.disturbance", "override"]
    assert_array_equal(columns["t"], numpy.arange(2000) / 1000)
    assert summary["final"] == {name: columns[name][-1] for name in ("x", "v", "theta", "omega")}
    assert summary["override_share"] == columns["override"].mean()
    assert (summary["violations"], summary["guarantee"]) == (0, "invariant")
    assert columns["x"][0] == -1


def test_the_plant_follows_its_own_parameters_and_disturbance(tmp_path):
    def rate(time, state, force):
        _, v, theta, omega = state
        mass = [[1.11, 0.055 * math.cos(theta)], [math.cos(theta), 0.5 * 4 / 3]]
        push = force + 0.4 * math.sin(2 * time) + 0.055 * omega**2 * math.sin(theta)
        a, alpha = numpy.linalg.solve(mass, [push, 9.81 * math.sin(theta)])
        return v, a, omega, alpha

    _, columns = simulate(CARTPOLE, tmp_path, 0.5, "safety.filter=off")
    states = numpy.array([columns[name] for name in ("x", "v", "theta", "omega")]).T
    state = states[0]
    for time, force in zip(columns["t"][:-1], columns["force"]):
        state = solve_ivp(rate, (time, time + 1e-3), state, args=(force,), rtol=1e-10).y[:, -1]
    assert_allclose(states[-1], state, atol=1e-6)


def test_numbers_read_back_exactly(run):
    columns = run("controller.law.u=-x/3", "plant.initial.x=1e-3/7", "plant.parameters.k=250",
                  duration=3)
    assert columns["x"][0] == 1e-3 / 7 and abs(columns["x"][-1]) < 1e-200
    assert_array_equal(columns["u"], -columns["x"] / 3)


def test_a_seed_repeats_bit_for_bit(rig, tmp_path):
    def output(seed):
        simulate(rig, tmp_path, 2, "controller.law.u=-x", "plant.noise=0.1",
                 "plant.disturbances.d={switch: 1, dwell: 0.1}", seed=seed)
        return (tmp_path / "run.csv").read_bytes()

    assert output(5) == output(5) != output(6)


def test_a_disturbance_may_use_time_states_inputs_and_parameters(run):
    columns = run("plant.disturbances.d=cos(t) - k*u")
    assert_allclose(columns["x"], numpy.sin(columns["t"]), atol=1e-5)
    columns = run("plant.disturbances.d=-x")
    assert_allclose(columns["x"], 2 - 2 * 0.99**numpy.arange(200), atol=1e-12)


def test_a_switching_disturbance_keeps_to_its_size_and_dwell(run):
    sets = "controller.law.u=0", "plant.disturbances.d={switch: 0.7, dwell: 0.2}"
    x = run(*sets, duration=200)["x"]
    push = numpy.diff(x) * 100
    assert_allclose(abs(push), 0.7, atol=1e-9)
    assert 900 < numpy.count_nonzero(numpy.diff(numpy.sign(push))) < 1100
    assert_array_equal(run(*sets, "plant.noise=1", duration=200)["x"], x)


def test_noise_is_white_and_leaves_the_true_state_alone(run):
    columns = run("controller.law.u=x", "plant.parameters.k=0", "plant.noise={x: 0.5}",
                  duration=200)
    noise = columns["u"]
    assert not columns["x"].any()
    assert noise.std() == pytest.approx(0.5, rel=0.02) and abs(noise.mean()) < 0.015
    assert abs(numpy.corrcoef(noise[1:], noise[:-1])[0, 1]) < 0.03
    assert numpy.mean(abs(noise) > 1) == pytest.approx(0.0455, abs=0.006)


def test_readings_are_rounded_to_the_resolution(run):
    columns = run("controller.law.u=x", "plant={parameters: {k: 0}, resolution: 0.25, "
                  "initial: {x: -1}, disturbances: {d: 1.01}}")
    assert_array_equal(columns["u"], numpy.rint(columns["x"] * 4) / 4)
    assert len(set(columns["u"])) == 9


@pytest.mark.parametrize("sets, delay", [
    (["plant.delay=0.01"], 0.01), (["model.delay=0.07"], 0.07), (["plant.delay=2"], 2),
    (["model.delay=0.07", "plant.delay=0"], 0)])
def test_the_input_acts_after_the_delay(run, sets, delay):
    columns = run(*sets, duration=3)
    assert_allclose(columns["x"], 2 * numpy.maximum(0, columns["t"] - delay), atol=1e-12)


@pytest.mark.parametrize("lag", [0.001, 0.3])
def test_the_actuator_lags(run, lag):
    columns = run(f"plant.lag={{u: {lag}}}")
    time = columns["t"]
    assert_allclose(columns["x"], 2 * (time + lag * numpy.expm1(-time / lag)), atol=1e-12)


def test_the_input_keeps_to_its_range_and_slew(run):
    columns = run("model.inputs.u={min: -1, max: 2, slew: 10}",
                  "controller.law.u=9*sign(0.995 - t)")
    time = columns["t"] + 0.01
    assert_allclose(columns["u"], numpy.minimum(10 * time, numpy.clip(12 - 10 * time, -1, 2)),
                    atol=1e-12)
    assert set(columns["u.requested"]) == {-9, 9}


@pytest.mark.parametrize("declaration, after", [
    ("{}", lambda time: 0), ("{stop: zero, slew: 10}", lambda time: 0),
    ("{min: 1}", lambda time: 1), ("{stop: hold}", lambda time: 3), ("{stop: -k}", lambda time: -2),
    ("{stop: ramp, slew: 10}", lambda time: numpy.maximum(0, 3 - 10 * (time - 0.99)))])
def test_a_controller_that_gives_nan_ends_in_the_stop_action(rig, tmp_path, declaration, after):
    summary, columns = simulate(rig, tmp_path, 2, f"model.inputs.u={declaration}",
                                "dob={bandwidth: 5}", NAN_AFTER_A_SECOND, status=1)
    assert summary["mode"] == "fault" and "at 1 s" in summary["cause"] and "'u'" in summary["cause"]
    assert columns["u"][99] == pytest.approx(3)
    assert_allclose(columns["u"][100:], after(columns["t"][100:]), atol=1e-9)
    assert numpy.isfinite(list(columns.values())).all()


def test_a_controller_that_gives_nan_hands_over_to_the_fallback(rig, tmp_path):
    summary, columns = simulate(rig, tmp_path, 20, NAN_AFTER_A_SECOND, "fallback={policy: lqr}")
    assert summary["mode"] == "fallback"
    assert columns["x"][100] == pytest.approx(6) and abs(columns["x"][-1]) < 1e-6


@pytest.mark.parametrize("rate, divisor", [(1000, 1), (1000, 20), (1000, 3), (0.5, 2), (1e5, 100)])
def test_a_slower_controller_is_held_between_its_steps(run, rate, divisor):
    columns = run(f"rate={rate}", f"controller.rate={rate / divisor:.6g}",
                  f"controller.law.u=t*{rate}/10", duration=600 / rate)
    ticks = numpy.arange(600)
    assert_allclose(columns["u"], (ticks - ticks % divisor) / 10, atol=1e-12)
    assert_allclose(numpy.diff(columns["x"]), 2 * columns["u"][:-1] / rate, rtol=1e-9)


def test_a_number_may_use_parameters_and_definitions(run):
    assert run("model.define.twice=2*k", "plant.initial.x=twice + k")["x"][0] == 6


def test_a_formula_sees_the_setpoint(run):
    columns = run("setpoint.x=k*pi", "controller.law.u=5*(x.setpoint - x)", duration=4)
    assert columns["x"][-1] == pytest.approx(2 * math.pi)


@pytest.mark.parametrize("periodic, start, end", [
    (True, -3, -math.pi), (True, 3, math.pi), (True, 9, 3 * math.pi), (False, -3, math.pi)])
def test_an_angle_goes_the_short_way_only_if_it_is_periodic(run, periodic, start, end):
    columns = run(f"model.states.x.periodic={periodic}", "controller={plugin: lqr}",
                  "setpoint.x=pi", f"plant.initial.x={start}", "dob={bandwidth: 10}", duration=10)
    assert columns["x"][-1] == pytest.approx(end, abs=1e-6)
    assert abs(columns["u.disturbance"]).max() < 1e-9


def test_a_reading_that_wraps_is_no_jump(run):
    columns = run("model.states.x.periodic=true", "model.sensors={x: {wrap: 2*pi}}",
                  "dob={bandwidth: 10}", duration=10)
    assert columns["x"][-1] > 6 * math.pi
    assert abs(columns["u.disturbance"]).max() < 1e-6


def test_violations_are_counted_on_the_true_state(rig):
    sets = ["safety={filter: off, constraints: {wall: -1 <= x <= 0.99}}", "plant.noise=5"]
    summary = ctrlctl_json("sim", rig, "--duration", 1, sets=sets, status=1)
    assert (summary["violations"], summary["guarantee"]) == (50, "off")
    assert summary["first_violation"] == "at 0.5 s, 'wall'"
    assert ctrlctl_json("sim", rig, "--duration", 0.5, sets=sets)["violations"] == 0


def test_a_plant_that_diverges_is_a_fault(rig):
    summary = ctrlctl_json("sim", rig, sets=["model.dynamics.x=x^2 + u"], status=1)
    assert summary["mode"] == "fault" and "'x'" in summary["cause"]


def test_a_model_file_is_found_from_the_rig(rig, tmp_path):
    (tmp_path / "lab" / "models").mkdir(parents=True)
    write_rig(tmp_path, MODEL, "lab/models/slide.yaml")
    write_rig(tmp_path, "model: models/slide.yaml\n" + REST, "lab/bench.yaml")
    report = ctrlctl_json("check", "lab/bench.yaml", cwd=tmp_path)
    assert report["name"] == "bench" and report["model"] == ctrlctl_json("check", rig)["model"]
    for sets in ([], ["model=lab/models/slide.yaml"]):
        summary = ctrlctl_json("sim", "lab/bench.yaml", sets=[*sets, "model.parameters.k=3"],
                               cwd=tmp_path)
        assert summary["final"]["x"] == pytest.approx(3 * 9.99)
    write_rig(tmp_path, MODEL.replace("k*u", "k*w"), "lab/models/slide.yaml")
    assert "lab/models/slide.yaml:6: " in ctrlctl("check", "lab/bench.yaml", cwd=tmp_path,
                                                  status=2).stderr


def test_set_replaces_nodes_in_order(run):
    assert run("controller.law={u: 2}", "controller.law.u=3")["u"][0] == 3
    assert run("controller.law.u=3", "controller={plugin: formula, law: {u: 2}}")["u"][0] == 2
    assert run("controller.law.u=min(500, 600)", "model.inputs.u.max=null")["u"][0] == 500
    assert run("model.parameters.extra=4", "controller.law.u=extra")["u"][0] == 4


def test_check_lists_each_value_with_its_origin(rig):
    values = ctrlctl_json("check", rig, "--values", sets=["rate=50"])["values"]
    assert {"key": "rate", "value": "50", "origin": "--set rate"} in values
    assert {"key": "model.parameters.k", "value": "2", "origin": f"{rig}:2"} in values
    assert f"model.dynamics.x = k*u + d  ({rig}:6)\n" in ctrlctl("check", rig, "--values").stdout


@pytest.mark.parametrize("text", ["1e-3", "1E-3", "0.001", ".001", "+1.e-3", "'1e-3'", "1/1000",
                                  "!!float 1e-3"])
def test_numbers_are_read_alike_however_they_are_written(run, text):
    columns = run(f"model.parameters.k={text}", f"plant.initial.x={text}", "controller.law.u=k")
    assert columns["x"][0] == columns["u"][0] == 0.001


@pytest.mark.parametrize("change", [
    lambda text: text.replace("\n", "\r\n").encode(), lambda text: text.encode("utf-8-sig"),
    lambda text: text.encode("utf-16"), lambda text: f"---\n{text}...\n".encode(),
    lambda text: text.replace("rate:", "Rate:").replace("lqr", "LQR").encode(),
    lambda text: text.replace("Q: {", "Q: &q {", 1).replace("Q: {x: 1,", "Q: {<<: *q,").encode(),
    lambda text: text.replace("R: {force: 0.1}", "R: {force: 0.1, <<: [{force: 7}]}").encode()])
def test_the_form_of_the_file_makes_no_difference(tmp_path, change):
    path = tmp_path / "rig.yaml"
    path.write_bytes(change(CARTPOLE.read_text()))
    assert path.read_bytes() != CARTPOLE.read_bytes()
    sets = ["safety.filter=off"]
    assert ctrlctl_json("check", path, sets=sets) == ctrlctl_json("check", CARTPOLE, sets=sets)


@pytest.mark.parametrize("words", [
    ["--duration", "0"], ["--duration", "nan"], ["--duration", "1,5"], ["--seed", "-1"],
    ["--set", "rate"], ["--set", "rate.x=1"], ["--set", "a..b=1"], ["--speed"], ["other.yaml"],
    ["-o", "rig.yaml"], ["-o", "missing/run.csv"]])
def test_bad_usage_is_status_2(rig, tmp_path, words):
    result = ctrlctl("sim", rig, *words, status=2, cwd=tmp_path)
    assert result.stderr.startswith("ctrlctl: ") and not result.stdout
    assert list(tmp_path.iterdir()) == [rig]


def test_a_full_disk_fails_the_run(rig):
    assert "No space left" in ctrlctl("sim", rig, "-o", "/dev/full", status=1).stderr


def test_output_goes_through_a_link(rig, tmp_path):
    (tmp_path / "kept.csv").write_text("old")
    (tmp_path / "latest.csv").symlink_to("kept.csv")
    ctrlctl("sim", rig, "-o", tmp_path / "latest.csv")
    assert len(read_csv(tmp_path / "kept.csv")["t"]) == 1000
