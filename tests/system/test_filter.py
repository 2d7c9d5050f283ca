"""The safety filter, through ctrlctl."""
import numpy
import pytest

from support import CARTPOLE, SOURCE, ctrlctl, ctrlctl_json, simulate

PENDULUM = SOURCE / "config" / "pendulum.yaml"
BANG_BANG = "plant.disturbances={push: {switch: 0.5}}"


def assert_safe(summary):
    assert (summary["violations"], summary["guarantee"], summary["alarm"]) == (0, "invariant", None)


@pytest.mark.parametrize("setting", [
    "controller={plugin: formula, law: {force: 10}}",
    "controller={plugin: formula, law: {force: -10}}",
    "controller={plugin: formula, law: {force: 10*sign(sin(t))}}",
    "setpoint.x=3",
])
def test_a_cart_pushed_at_the_wall_gets_close(tmp_path, setting):
    summary, run = simulate(CARTPOLE, tmp_path, 12, BANG_BANG, setting)
    assert_safe(summary)
    assert 2.25 < abs(run["x"]).max() <= 2.4 and abs(run["theta"]).max() <= 0.5
    assert run["override"].mean() == pytest.approx(summary["override_share"])
    assert summary["override_share"] > 0.1


@pytest.mark.parametrize("settings", [
    [],
    [BANG_BANG],
    ["dob=off", "controller.rate=1000"],
    ["controller.Q={x: 10, v: 1, theta: 10, omega: 1}"],
    ["model.inputs.force.slew=200", "model.delay=0.002"],
])
def test_a_regulator_from_minus_one_is_never_overridden(tmp_path, settings):
    summary, run = simulate(CARTPOLE, tmp_path, 10, *settings)
    assert_safe(summary)
    assert summary["override_share"] == 0
    _, unfiltered = simulate(CARTPOLE, tmp_path, 10, *settings, "safety.filter=off")
    assert numpy.array_equal(run["force"], unfiltered["force"])


@pytest.mark.parametrize("length", [0.9, 1.1])
@pytest.mark.parametrize("push", ["2", "-2", "2*sin(2*t)"])
def test_the_pendulum_swings_up_under_the_filter(tmp_path, length, push):
    summary, run = simulate(PENDULUM, tmp_path, 10, f"plant.parameters.l={length}",
                            f"plant.disturbances.push={push}")
    assert_safe(summary)
    assert abs(abs(run["theta"][7000:]) - numpy.pi).max() < 0.3


@pytest.mark.parametrize("name, duration, state, limit", [
    ("submarine", 40, "depth", 4),
    ("cylinder", 10, "stroke", 0.4),
    ("bicycle", 6, "lane", 1.5),
    ("lander", 5, "z", 0.5),
    ("shaft", 2, "twist", 0.3),
    ("segway", 2, "pitch", 0.35),
    ("helicopter", 8, "elevation", 0.45),
    ("reactor", 300, "T", 358),
])
def test_with_defaults_a_reckless_controller_gets_near_a_limit(tmp_path, name, duration, state,
                                                               limit):
    summary, run = simulate(SOURCE / "tests" / "rigs" / f"{name}.yaml", tmp_path, duration)
    assert_safe(summary)
    travel = run[state] - run[state][0]
    way = limit - run[state][0]
    assert (travel / way if run[state][0] else abs(travel / way)).max() >= 0.85


def test_with_the_filter_off_violations_are_counted():
    summary = ctrlctl_json("sim", CARTPOLE, sets=["setpoint.x=3", "safety.filter=off"], status=1)
    assert summary["guarantee"] == "off" and summary["violations"] > 1000
    assert "'track'" in summary["first_violation"]


@pytest.mark.parametrize("setting", [
    "plant.disturbances.push=1.5*sin(t)",
    "plant.parameters.M=1.5",
    "plant.noise=0.001",
    "plant.delay=0.004",
    "plant.lag=0.01",
])
def test_a_plant_outside_the_assumptions_is_not_called_safe(setting):
    summary = ctrlctl_json("sim", CARTPOLE, sets=[setting], status=None)
    assert summary["guarantee"] == "heuristic" and summary["alarm"]


def test_a_declared_error_covers_a_coarse_plant():
    assert_safe(ctrlctl_json("sim", CARTPOLE, sets=[
        "setpoint.x=3", "plant.resolution={x: 0.002, v: 0.02, theta: 0.002, omega: 0.02}",
        "safety.estimate_error={x: 0.001, v: 0.01, theta: 0.001, omega: 0.01}"]))


def test_a_coarse_encoder_gets_the_longest_horizon_that_works():
    coarse = "model.sensors={x: {resolution: 0.0001}, theta: {resolution: 2*pi/2400}}"
    assert "safety.horizon: " in ctrlctl("check", CARTPOLE, sets=[coarse], status=2).stderr
    summary = ctrlctl_json("sim", CARTPOLE, "--duration", 3, sets=[coarse, "safety.horizon="])
    assert (summary["guarantee"], summary["violations"]) == ("horizon", 0)


def test_a_hopeless_start_does_not_arm():
    summary = ctrlctl_json("sim", CARTPOLE, "--duration", 0.01, status=1,
                           sets=["plant.initial={x: 2.3, v: 2}"])
    assert (summary["mode"], summary["guarantee"]) == ("disarmed", "off")
    assert "'track'" in summary["cause"]


def test_check_says_when_the_setpoint_is_out_of_reach():
    assert "note" not in ctrlctl_json("check", CARTPOLE)["safety"]
    assert "setpoint" in ctrlctl_json("check", CARTPOLE, sets=["setpoint.x=3"])["safety"]["note"]


@pytest.mark.parametrize("setting, words", [
    ("fallback=off", "needs a fallback"),
    ("safety.constraints={}", "no constraints"),
    ("safety.constraints.track=abs(x)", "'<=' or '>='"),
    ("safety.constraints.track=x <= t", "time"),
    ("safety.horizn=1", "did you mean 'horizon'"),
    ("safety.rate=30", "does not divide"),
    ("safety.latency=0.05", "the most is 0.02"),
    ("safety.filter=robst", "did you mean 'robust'"),
    ("model.inputs.force={max: 10}", "limits of the input 'force'"),
    ("model.disturbances.push={unit: N}", "give it a bound"),
    ("model.disturbances.push.bound=9", "point of rest"),
    ("model.delay=0.03", "lower safety.rate"),
    ("fallback.about.x=3", "outside the constraint 'track'"),
    ("fallback.about.theta=0.2", "no input within its limits holds"),
])
def test_a_filter_that_cannot_work_is_refused(setting, words):
    assert words in ctrlctl("check", CARTPOLE, sets=[setting], status=2).stderr
