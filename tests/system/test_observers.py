"""The DOB and the estimator in closed loop, and on measurements of a real axis."""
import numpy
import pytest
import scipy.signal
import yaml

from support import (CARTPOLE, SOURCE, build_plugin, ctrlctl, ctrlctl_json, outside_data, read_csv,
                     simulate)

ENCODERS = "model.sensors={x: {resolution: 5e-5}, theta: {resolution: 2*pi/%d}}"


def run(folder, duration, dynamics, law, loads, limit=10, rate=1000, dob=None, **model):
    """Simulates a model whose inputs are the keys of `law`, and disturbances those of `loads`."""
    rig = {
        "rate": rate,
        "model": {"states": {name: {} for name in dynamics},
                  "inputs": {name: {"min": -limit, "max": limit} for name in law},
                  "disturbances": {name: {} for name in loads},
                  "dynamics": dynamics, **model},
        "plant": {"plugin": "sim", "disturbances": loads},
        "controller": {"plugin": "formula", "law": law},
        "dob": dob or {"bandwidth": 20},
    }
    path = folder / "rig.yaml"
    path.write_text(yaml.safe_dump(rig, sort_keys=False))
    summary, columns = simulate(path, folder, duration)
    assert summary["mode"] == "armed"
    return columns


def step_response(time, size, bandwidth):
    return -size * numpy.expm1(-bandwidth * time)


@pytest.mark.parametrize("rate, bandwidth", [(1000, 5), (1000, 200), (10, 2), (10000, 50)])
def test_a_step_is_followed_at_the_bandwidth(tmp_path, rate, bandwidth):
    log = run(tmp_path, 6 / bandwidth, {"x": "v", "v": "(u + d)/3"}, {"u": "-x - v"}, {"d": 2},
              rate=rate, dob={"bandwidth": bandwidth})
    assert log["u.disturbance"] == pytest.approx(step_response(log["t"], 2, bandwidth), abs=0.01)
    assert log["u"] == pytest.approx(log["u.requested"] - log["u.disturbance"])


@pytest.mark.parametrize("count", [2, 3, 8])
def test_coupled_inputs_each_get_their_own_estimate(tmp_path, count):
    random = numpy.random.default_rng(count)
    mixing = numpy.eye(count) + random.uniform(-0.3, 0.3, (count, count))
    loads = random.uniform(-2, 2, count)
    dynamics = {f"x{i}": " + ".join(f"({mixing[i, j]})*(u{j} + d{j})" for j in range(count))
                for i in range(count)}
    log = run(tmp_path, 1, dynamics, {f"u{i}": f"sin({i}*t)" for i in range(count)},
              {f"d{i}": float(loads[i]) for i in range(count)})
    for i in range(count):
        assert log[f"u{i}.disturbance"] == pytest.approx(step_response(log["t"], loads[i], 20),
                                                         abs=0.01)


def test_an_input_that_enters_nonlinearly_is_estimated_without_bias(tmp_path):
    log = run(tmp_path, 3, {"x": "(u + d) + (u + d)^3 - x"}, {"u": "1 + 0.5*sin(3*t)"}, {"d": 0.8})
    assert log["u.disturbance"][1000:] == pytest.approx(0.8, abs=1e-4)


def test_the_estimate_holds_where_the_input_loses_its_effect(tmp_path):
    log = run(tmp_path, 6, {"phase": 1, "x": "cos(phase)*(u + d) + w"}, {"u": 0},
              {"d": 1, "w": "0.01*sin(300*t)"})
    assert numpy.abs(log["u.disturbance"][500:] - 1).max() < 0.1


def test_inputs_with_the_same_effect_share_the_estimate(tmp_path):
    log = run(tmp_path, 1, {"x": "a + b + d"}, {"a": 0, "b": 0}, {"d": 2})
    assert [log["a.disturbance"][-1], log["b.disturbance"][-1]] == pytest.approx([1, 1], abs=1e-3)


def test_an_input_with_no_effect_gets_no_estimate(tmp_path):
    log = run(tmp_path, 1, {"x": "a + 0*b + d"}, {"a": 0, "b": 0}, {"d": 2})
    assert log["a.disturbance"][-1] == pytest.approx(2, abs=1e-3)
    assert not log["b.disturbance"].any()


def test_nothing_winds_up_while_the_actuator_saturates(tmp_path):
    log = run(tmp_path, 2, {"x": "u + d"}, {"u": 100}, {"d": -2})
    assert (log["u"] == 10).all()
    assert log["u.disturbance"] == pytest.approx(step_response(log["t"], -2, 20), abs=1e-3)


@pytest.mark.parametrize("settings, limit", [({}, 10), ({"limit": {"u": 3}}, 3)])
def test_the_estimate_saturates_and_comes_straight_back(tmp_path, settings, limit):
    log = run(tmp_path, 2, {"x": "u + d"}, {"u": 0}, {"d": "25*(1 - sign(t - 1))"},
              dob={"bandwidth": 20, **settings})
    assert log["u.disturbance"].max() == log["u.disturbance"][1000] == limit
    assert log["u.disturbance"][1050] == pytest.approx(limit / numpy.e, rel=0.01)


def test_what_no_input_explains_is_published(tmp_path):
    log = run(tmp_path, 1, {"x": "v + drift", "v": "u + d"}, {"u": 0}, {"drift": 0.3, "d": 2})
    assert log["x.unmatched"][-1] == pytest.approx(0.3, abs=1e-3)
    assert log["v.unmatched"][-1] == pytest.approx(0, abs=1e-3)
    assert log["u.disturbance"][-1] == pytest.approx(2, abs=1e-3)


def test_weights_say_which_state_to_believe(tmp_path):
    log = run(tmp_path, 1, {"x": "u + d", "y": "u"}, {"u": 0}, {"d": 2},
              dob={"bandwidth": 20, "weights": {"x": 3}})
    assert log["u.disturbance"][-1] == pytest.approx(1.5, abs=1e-3)


@pytest.mark.parametrize("sensors", [{}, {"sensors": {"x": {}}}])
def test_a_declared_delay_is_not_taken_for_a_disturbance(tmp_path, sensors):
    log = run(tmp_path, 2, {"x": "v", "v": "u + d"}, {"u": "5*sign(sin(30*t))"}, {"d": 0},
              delay=0.05, **sensors)
    assert numpy.abs(log["u.disturbance"]).max() < 1e-6


@pytest.mark.parametrize("sensors", [{}, {"sensors": {"x": {"resolution": 1e-4}}}])
def test_the_closed_loop_is_nearer_the_nominal_one(tmp_path, sensors):
    def error(dob):
        log = run(tmp_path, 10, {"x": "v", "v": "u + d"}, {"u": "-9*x - 6*v"},
                  {"d": "1 + sin(2*t) - 0.3*u"}, dob=dob, **sensors)
        return numpy.abs(log["x"][3000:]).max()

    assert error({"bandwidth": 40}) < error("off") / 10


@pytest.mark.parametrize("setting", ["dob={}", "dob.bandwidth=0", "dob.bandwidth=4000",
                                     "dob.limit={forse: 1}", "dob.bandwith=3",
                                     "estimator.bandwidth=50"])
def test_bad_settings_are_refused(setting):
    assert "--set" in ctrlctl("check", CARTPOLE, sets=[setting], status=2).stderr


def test_check_prints_the_estimator():
    sets = ["safety.filter=off", ENCODERS % 2**14]
    assert ctrlctl_json("check", CARTPOLE, sets=sets)["estimator"]["bandwidth"] >= 3 * 25
    sets.append("estimator.bandwidth=80")
    assert ctrlctl_json("check", CARTPOLE, sets=sets)["estimator"]["bandwidth"] == 80


@pytest.mark.parametrize("bits, rate", [(14, 1000), (16, 1000), (16, 100)])
@pytest.mark.parametrize("law", ["10", "10*sign(sin(3*t))"])
def test_encoders_alone_keep_the_guarantee_under_a_reckless_law(tmp_path, bits, rate, law):
    summary, _ = simulate(CARTPOLE, tmp_path, 10, ENCODERS % 2**bits, f"rate={rate}",
                          f"controller={{plugin: formula, law: {{force: {law}}}}}",
                          "plant.disturbances={push: {switch: 0.5, dwell: 0.05}}")
    assert summary["guarantee"] == "invariant" and summary["violations"] == 0
    assert summary["alarm"] is None
    assert summary["override_share"] > 0.1


@pytest.mark.parametrize("bandwidth", [30, 60, 120])
def test_a_real_axis_gives_up_its_friction_and_a_known_pulse(tmp_path, bandwidth):
    """The EMPS benchmark: 95.1089 x'' = force + pulse - 203.5034 x' - 20.3935 sign(x') + 3.1648."""
    data = read_csv(outside_data("emps/pulses.csv"))
    source = SOURCE / "tests" / "plugins" / "playback.c"
    for name in "position", "force":
        numpy.ascontiguousarray(data[name]).tofile(tmp_path / name)
    (tmp_path / "axis.yaml").write_text(f"""
        rate: 1000
        model:
          states: {{x: {{unit: m}}, v: {{unit: m/s}}}}
          inputs: {{force: {{unit: N, min: -400, max: 400}}}}
          sensors: {{x: {{resolution: 5e-8}}}}
          dynamics: {{x: v, v: (force - 203.5034*v)/95.1089}}
        plant: {{plugin: {build_plugin(source, tmp_path / "plant.so", "-DPLANT")}, file: position}}
        controller: {{plugin: {build_plugin(source, tmp_path / "controller.so")}, file: force}}
        dob: {{bandwidth: {bandwidth}}}
        """)
    _, log = simulate(tmp_path / "axis.yaml", tmp_path, len(data["t"]) / 1000)
    assert numpy.std(log["force"] - data["force"]) < 0.05 * numpy.std(data["force"])

    kept = numpy.exp(-bandwidth / 1000)
    pulse = scipy.signal.lfilter([0, 1 - kept], [1, -kept], data["pulse"])
    speed = numpy.gradient(data["position"], 1e-3)
    moving = numpy.abs(speed) > 0.02
    causes = numpy.column_stack([numpy.sign(speed), numpy.ones_like(speed), pulse])[moving]
    fitted = numpy.linalg.lstsq(causes, log["force.disturbance"][moving], rcond=None)[0]
    residual = numpy.std(log["force.disturbance"][moving] - causes @ fitted)
    print("friction, offset, pulse:", fitted, "residual:", residual)
    assert fitted[0] == pytest.approx(-20.3935, rel=0.15)
    assert fitted[2] == pytest.approx(1, rel=0.03)
