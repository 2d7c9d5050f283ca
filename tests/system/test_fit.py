"""ctrlctl fit, against closed forms and plain least squares; and fitted models in rigs."""
import math
import subprocess

import numpy
import pytest
import scipy.linalg

from fitting import delay_baseline, random_steps, second_order, write_log
from support import CARTPOLE, CTRLCTL, ctrlctl, ctrlctl_json, outside_data, read_csv, simulate, \
    write_rig

A = numpy.array([[0.98, 0.09], [-0.35, 0.9]])
B = numpy.array([0.005, 0.1])
CART = "x,v,theta,omega"


def fit(*words, states="x,v", inputs="u", status=0):
    return ctrlctl_json("fit", *words, "--states", states, "--inputs", inputs, status=status)


def weights(report, columns):
    return numpy.array([[row[name] for name in columns] for row in report["coefficients"].values()])


def iterate(step, state, inputs):
    states = []
    for value in inputs:
        states.append(state)
        state = step(numpy.array(state), value)
    return numpy.array(states)


def spring(seed=0, count=400, start=(0, 0)):
    u = numpy.random.default_rng(seed).uniform(-1, 1, count)
    x, v = iterate(lambda state, value: A @ state + B * value, start, u).T
    return {"t": 0.1 * numpy.arange(count), "x": x, "v": v, "u": u}


def assert_is_spring(report, tolerance=1e-9):
    assert (report["delays"], report["terms"], report["period"]) == (1, [], 0.1)
    assert weights(report, "xvu") == pytest.approx(numpy.column_stack([A, B]), abs=tolerance)


def test_a_plant_in_the_span_of_the_basis_is_found_exactly(tmp_path):
    def step(state, u):
        _, v, theta, omega = state
        return state + 0.02 * numpy.array(
            [v, 100 * u, omega, (9.8 * math.sin(theta) - 100 * u * math.cos(theta)) / 1.1])

    random = numpy.random.default_rng(0)
    logs = []
    for index, count in enumerate([100, 100, 100, 201]):
        u = random.uniform(-1, 1, count)
        columns = dict(zip(CART.split(","), iterate(step, (0, 0, 0, 0), u).T), u=u)
        logs.append(write_log(tmp_path / f"{index}.csv", columns))
    report = fit(*logs[:3], "--period", 0.02, "--basis", f"{CART}, sin(theta), u*cos(theta), u",
                 "--validate", logs[3], "--steps", 200, "--coefficients", states=CART)
    columns = [*CART.split(","), "sin(theta)", "u*cos(theta)", "u", "1"]
    assert weights(report, columns) == pytest.approx(numpy.array([
        [1, 0.02, 0, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0, 2, 0], [0, 0, 1, 0.02, 0, 0, 0, 0],
        [0, 0, 0, 1, 0.196 / 1.1, -2 / 1.1, 0, 0]]), abs=1e-9)
    assert (report["delays"], report["rank"], report["starts"]) == (1, 8, 1)
    assert max(report["rmse"].values()) < 1e-6


def test_a_closed_lifting_is_linear(tmp_path):
    random = numpy.random.default_rng(0)
    logs = []
    for index in range(8):
        u = random.uniform(-1, 1, 40)
        x, v = iterate(lambda s, value: (0.95 * s[0], 0.6 * s[1] + s[0] ** 2 + value),
                       random.uniform(-2, 2, 2), u).T
        logs.append(write_log(tmp_path / f"{index}.csv", {"t": range(40), "x": x, "v": v, "u": u}))
    report = fit(*logs, "--basis", "x^2")
    assert report["form"] == "linear" and max(report["rmse"].values()) < 1e-9


def test_the_error_is_that_of_the_last_step_from_every_start(tmp_path):
    other = spring(1, 200)
    other["x"] = other["x"] + numpy.random.default_rng(2).normal(0, 0.002, 200)
    logs = [write_log(tmp_path / f"{name}.csv", other) for name in "ab"]
    report = fit(write_log(tmp_path / "fit.csv", spring()), "--validate", *logs, "--steps", 7,
                 "--skip", 3)
    states = numpy.column_stack([other["x"], other["v"]])
    errors = [iterate(lambda s, u: A @ s + B * u, states[k], other["u"][k:k + 8])[7] - states[k + 7]
              for k in range(30, 193)]
    assert (report["samples"], report["starts"]) == (400, 2 * len(errors))
    assert list(report["rmse"].values()) == pytest.approx(
        numpy.sqrt(numpy.mean(numpy.square(errors), axis=0)), rel=1e-6)


@pytest.mark.parametrize("acceleration, size", [
    (lambda x, v, u: u - 0.5 * v - x - x ** 3, 4),
    (lambda x, v, u: u - 2 * v * abs(v) - 2 * x, 6),
], ids=["stiffening", "drag"])
def test_one_noisy_output_of_a_nonlinear_plant(tmp_path, acceleration, size):
    random = numpy.random.default_rng(0)
    runs = []
    for index in range(2):
        u = random_steps(random, 2000, 10, size)
        x = second_order(acceleration, u, 0.05) + random.normal(0, 0.003, len(u))
        runs.append((x[:, None], u[:, None]))
        write_log(tmp_path / f"{index}.csv", {"t": 0.05 * numpy.arange(len(u)), "x": x, "u": u})
    report = fit(tmp_path / "0.csv", "--validate", tmp_path / "1.csv", "--steps", 50, states="x")
    assert report["rmse"]["x"] < delay_baseline(runs[:1], runs[1:], 50)[0] / 2


def test_a_real_rotary_pendulum():
    logs = [outside_data(f"furuta/run{index}.csv") for index in range(1, 7)]
    report = fit(*logs[:4], "--validate", *logs[4:], "--steps", 50, "--skip", 1,
                 states="theta,alpha", inputs="plant_input")
    tables = [numpy.loadtxt(log, delimiter=",", skiprows=1) for log in logs]
    runs = [(table[:, 3:5], table[:, 7:8]) for table in tables]
    assert all(list(report["rmse"].values()) <= delay_baseline(runs[:4], runs[4:], 50, skip=500))


def test_a_real_pendulum_with_uneven_stamps():
    logs = [outside_data(f"pendulum/{name}.csv") for name in ("collocation", "ddp", "sac")]
    report = fit(*logs, states="position,velocity", inputs="torque")
    assert report["stretches"] > 3
    assert report["rmse"]["position"] < report["rmse_without_model"]["position"] / 2


def test_300_samples_under_feedback_give_the_true_linearisation(tmp_path):
    logs = [tmp_path / f"{seed}.mcap" for seed in range(3)]
    for seed, log in enumerate(logs):
        ctrlctl("sim", CARTPOLE, "--duration", 2, "-o", log,
                sets=["rate=50", "safety=off", "dob=off", "plant.disturbances={}",
                      f"excitation={{signal: noise, amplitude: 2, seed: {seed}}}"])
    report = fit(*logs, "--basis", "linear", "--delays", 1, "--coefficients", states=CART,
                 inputs="force")
    total, pole = 1.11, 0.11
    flow = numpy.zeros((5, 5))
    flow[0, 1] = flow[2, 3] = 1
    flow[3, [2, 4]] = numpy.array([9.81, -1 / total]) / (0.5 * (4 / 3 - pole / total))
    flow[1, [2, 4]] = numpy.array([0, 1 / total]) - pole * 0.5 * flow[3, [2, 4]] / total
    assert weights(report, [*CART.split(","), "force"]) == pytest.approx(
        scipy.linalg.expm(flow * 0.02)[:4], rel=0.02, abs=5e-4)
    assert any("unstable mode" in note for note in report["notes"])


def test_a_default_fit_under_an_unlogged_push_is_fit_for_control(tmp_path):
    model = tmp_path / "cart.safetensors"
    ctrlctl("sim", CARTPOLE, "--duration", 6, "-o", tmp_path / "log.csv",
            sets=["safety=off", "excitation={signal: prbs, amplitude: 2, hold: 0.04}"])
    report = fit(tmp_path / "log.csv", "--period", 0.02, "-o", model, "--coefficients", states=CART,
                 inputs="force")
    assert max(map(abs, report["coefficients"]["omega"].values())) < 100
    summary = ctrlctl_json("sim", CARTPOLE, "--duration", 8, sets=[
        "safety.filter=off", f"controller={{plugin: koopman, model: '{model}'}}"])
    assert summary["mode"] == "armed" and abs(summary["final"]["x"]) < 0.2


@pytest.mark.parametrize("seam", ["files", "gap", "restart", "empty cell", "episode"])
def test_samples_are_never_paired_across_a_seam(tmp_path, seam):
    first, second = spring(0), spring(1, start=(5, -5))
    second["t"] += {"gap": 40.1, "restart": 0}.get(seam, 40)
    if seam == "empty cell":
        first["v"][-1] = math.nan
    if seam == "episode":
        first["episode"], second["episode"] = numpy.zeros(400), numpy.ones(400)
    parts = [first, second] if seam == "files" else [
        {name: numpy.concatenate([first[name], second[name]]) for name in first}]
    report = fit(*(write_log(tmp_path / f"{index}.csv", part) for index, part in enumerate(parts)),
                 "--coefficients")
    assert report["stretches"] == 2
    assert_is_spring(report)


def test_jitter_in_the_stamps_alone_does_no_harm(tmp_path):
    log = spring()
    log["t"] += 1e9 + numpy.random.default_rng(1).uniform(-0.003, 0.003, 400)
    assert_is_spring(fit(write_log(tmp_path / "log.csv", log), "--coefficients"))


@pytest.mark.parametrize("name, scale", [("Time [ms]", 1e3), ("time_us", 1e6)])
def test_the_time_is_found_and_columns_are_renamed(tmp_path, name, scale):
    t, x, v, u = spring().values()
    log = {"Left arm": x, "v": v, name: t * scale, "u.requested": u}
    report = fit(write_log(tmp_path / "log.csv", log), "--coefficients",
                 states="x=Left arm,v", inputs="u.requested")
    assert_is_spring(report)
    assert report["plant"] == "dob"


def test_uneven_samples_are_resampled(tmp_path):
    random = numpy.random.default_rng(0)
    intervals = random.uniform(0.005, 0.015, 4000)
    u = random_steps(random, 4000, 40, 1)
    x = iterate(lambda x, pair: pair[1] + (x - pair[1]) * math.exp(-pair[0]), 0, zip(intervals, u))
    log = write_log(tmp_path / "log.csv", {"time": intervals.cumsum() - intervals, "x": x, "u": u})
    report = fit(log, "--period", 0.05, "--delays", 1, "--basis", "linear", "--coefficients",
                 states="x")
    assert weights(report, "xu")[0] == pytest.approx([math.exp(-0.05), -math.expm1(-0.05)], 3e-3)


@pytest.mark.parametrize("turn", [2 * math.pi, 360])
def test_a_wrapped_angle(tmp_path, turn):
    u = numpy.random.default_rng(0).uniform(-1, 2, 600)
    x, v = iterate(lambda s, u: (s[0] + 0.1 * s[1], 0.9 * s[1] + 0.1 * u), (0, 0), u).T * turn
    log = write_log(tmp_path / "log.csv", {"t": range(600), "x": x % turn, "v": v, "u": u})
    report = fit(log)
    assert report["rmse"]["x"] < 1e-6 and "unwrapped" in report["notes"][0]


def test_one_step_response(tmp_path):
    u = 1.0 * (numpy.arange(400) > 30)
    states = iterate(lambda state, value: A @ state + B * value, (0, 0), u)
    x, v = (states + numpy.random.default_rng(0).normal(0, 1e-4, states.shape)).T
    log = write_log(tmp_path / "log.csv", {**spring(), "x": x, "v": v, "u": u})
    report = fit(log, "--coefficients")
    assert_is_spring(report, tolerance=1e-3)
    assert "validate on another log" in report["notes"][0]


def spoil(kind):
    log = spring()
    random = numpy.random.default_rng(1)
    if kind == "constant":
        log["u"] = numpy.ones(400)
    elif kind == "noise":
        log["x"], log["v"] = random.normal(size=(2, 400))
    elif kind == "short":
        log = spring(count=10)
    else:
        # The plant is pushed at random, and the controller has an integrator or none.
        rate = 0.1 if kind == "integral" else 0
        states = iterate(lambda s, push: (*(A @ s[:2] + B * (push - s[0] - s[1] - s[2])),
                                          s[2] + rate * s[0]), (0, 0, 0), log["u"])
        log.update(x=states[:, 0], v=states[:, 1], u=-states.sum(axis=1))
    return log


@pytest.mark.parametrize("kind, words", [
    ("constant", "'u' is constant"), ("feedback", "pure feedback"), ("integral", "pure feedback"),
    ("noise", "does not validate"), ("short", "log for longer")])
def test_useless_logs_get_a_diagnosis_and_no_file(tmp_path, kind, words):
    model = tmp_path / "model.safetensors"
    model.write_text("as it was")
    report = fit(write_log(tmp_path / "log.csv", spoil(kind), digits=7), "-o", model, status=1)
    assert words in report["error"] and model.read_text() == "as it was"


def test_duplicates_are_named(tmp_path):
    columns = spring()
    log = write_log(tmp_path / "log.csv", {**columns, "w": 2 * columns["u"]})
    report = fit(log, "--basis", "x^2, x*x, x + v", "--delays", 1)
    assert (report["rank"], report["columns"]) == (5, 7)
    assert "x*x, x + v" in report["notes"][0] and max(report["rmse"].values()) < 1e-9
    assert "in step with the other inputs" in fit(log, inputs="u,w", status=1)["error"]


@pytest.mark.parametrize("words, expected", [
    (["--states", "x,vv"], "no signal 'vv'"), (["--states", "x,x"], "named twice"),
    (["--basis", "sin(y)"], "neither a state nor an input"), (["--basis", "log(x)"], "NaN"),
    (["--basis", "x.3", "--delays", 2], "raise --delays"), (["--basis", "poly:0"], "poly:1 to"),
    (["--basis", "x*u", "--form", "linear"], "cannot be linear"),
    (["--period", 0.01], "too few for a period"), (["--steps", 500], "lower --steps"),
    (["-o", "log.csv"], "one of the logs"), (["--plot", "a.bmp"], ".png")])
def test_bad_usage(tmp_path, words, expected):
    write_log(tmp_path / "log.csv", spring())
    result = ctrlctl("fit", "log.csv", "--states", "x,v", "--inputs", "u", *words, cwd=tmp_path,
                     status=2)
    assert expected in result.stderr


def test_a_plot_and_the_families_of_terms(tmp_path):
    report = fit(write_log(tmp_path / "log.csv", spring()), "--basis", "poly:3, rbf:5", "--delays",
                 1, "--plot", tmp_path / "fit.svg")
    assert len(report["terms"]) == 3 + 4 + 5
    assert "predicted" in (tmp_path / "fit.svg").read_text()


def test_only_the_fitter_loads_lapack():
    libraries = subprocess.run(["ldd", CTRLCTL], capture_output=True, text=True, timeout=20).stdout
    assert "libc" in libraries and "blas" not in libraries and "lapack" not in libraries


def spring_rig(folder, states):
    fit(write_log(folder / "log.csv", spring()), "-o", folder / "spring.safetensors", states=states)
    return write_rig(folder, {"rate": 10, "model": "spring.safetensors", "controller": {
        "plugin": "formula", "law": {"u": "0.5*sin(t)"}}})


@pytest.mark.parametrize("states", ["x,v", "x"])
def test_a_rig_simulates_its_fitted_model(tmp_path, states):
    _, run = simulate(spring_rig(tmp_path, states), tmp_path, 10)
    assert run["x"] == pytest.approx(iterate(lambda s, u: A @ s + B * u, (0, 0), run["u"])[:, 0],
                                     abs=1e-7)


def test_lqr_and_the_dob_work_on_a_fitted_model_at_any_rate(tmp_path):
    rig = spring_rig(tmp_path, "x,v")
    sets = ["rate=500", "controller={plugin: lqr}", "setpoint={x: 0.1}", "dob={bandwidth: 10}",
            "plant.initial.x=-1", "model.inputs.u={min: -0.45, max: 0.45}"]
    ctrlctl("sim", rig, "--duration", 20, "-o", tmp_path / "run.mcap", sets=sets)
    (tmp_path / "spring.safetensors").unlink()
    ctrlctl("replay", tmp_path / "run.mcap")
    ctrlctl("export", tmp_path / "run.mcap", "-o", tmp_path / "run.csv")
    run = read_csv(tmp_path / "run.csv")
    assert run["x"][-1] == pytest.approx(0.1, abs=1e-4) and abs(run["u"]).max() == 0.45


def test_what_cannot_work_on_a_fitted_model_is_refused(tmp_path):
    rig = spring_rig(tmp_path, "x")
    for assignment, expected in [
            ("controller={plugin: lqr}", "needs equations"), ("rate=100", "at its own rate"),
            ("dob={bandwidth: 1}", "needs equations"), ("model.inputs.w={}", "not among"),
            ("safety={constraints: {a: x <= 1}}", "bound on the model's error")]:
        assert expected in ctrlctl("check", rig, sets=[assignment], status=2).stderr
    fit(tmp_path / "log.csv", "--under-dob", "-o", tmp_path / "spring.safetensors")
    assert "under a disturbance observer" in ctrlctl("check", rig, status=2).stderr
