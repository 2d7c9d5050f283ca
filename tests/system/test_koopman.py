"""The `koopman` controller, on models that `ctrlctl fit` makes from simulated logs."""
import os
import shutil
import subprocess

import numpy
import pytest
import yaml
from running import SANITIZED, both_isolations, wait_for
from support import CARTPOLE, CTRLCTL, SOURCE, ctrlctl, ctrlctl_json, simulate, write_rig
from test_manual import blocks
from test_realtime_safety import NOTHING, Trapped

both_solvers = pytest.mark.parametrize("solver", ["qp", "cg"])

# The true spring is stiffer than the model's, which is what a DOB would impose.
SPRING = """
rate: 500
model:
  parameters: {k: 4}
  states: {x: {}, v: {}}
  inputs: {f: {min: -20, max: 20}}
  disturbances: {load: {bound: 3}}
  dynamics: {x: v, v: f + load - k*x - v}
plant: {plugin: sim, parameters: {k: 10}}
setpoint: {x: 0.5}
controller: {plugin: formula, law: {f: 0}}
"""
NOISE = "excitation={signal: prbs, amplitude: 5, hold: 0.1}"


def follow_the_manual(number, folder, seed=1):
    """Runs a block of commands. Returns the last one's summary, or None if one fails."""
    for name in ("cartpole.yaml", "pole.yaml"):
        shutil.copy(SOURCE / "config" / name, folder)
    script = blocks("koopman.md", "sh")[number].replace("seed: 1", f"seed: {seed}")
    result = subprocess.run(
        ["sh", "-ec", script.rstrip() + " --json > summary"], cwd=folder, capture_output=True,
        env={**os.environ, "PATH": f"{CTRLCTL.parent}:{os.environ['PATH']}"}, timeout=200)
    return None if result.returncode else yaml.safe_load((folder / "summary").read_text())


def fit(rig, model, *options, sets=(NOISE,), duration=10):
    log = model.with_suffix(".csv")
    ctrlctl("sim", rig, "--duration", duration, "-o", log, sets=sets)
    ctrlctl("fit", log, *options, "-o", model)
    return model


def koopman(model, **keys):
    return "controller=" + yaml.safe_dump({"plugin": "koopman", "model": str(model), **keys},
                                          default_flow_style=True, width=9999).strip()


@pytest.fixture(scope="module")
def spring(tmp_path_factory):
    """The rig, and models of it by name."""
    folder = tmp_path_factory.mktemp("spring")
    rig = write_rig(folder, SPRING)
    options = {"full": ["--states", "x,v", "--delays", 1, "--basis", "linear"],
               "output": ["--states", "x", "--delays", 3, "--basis", "linear"],
               "lifted": ["--states", "x,v", "--delays", 1, "--basis", "x^2,x^3",
                          "--form", "linear"]}
    return rig, {name: fit(rig, folder / f"{name}.safetensors", "--inputs", "f", "--period", 0.02,
                           *words) for name, words in options.items()}


@pytest.fixture(scope="module")
def cart(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cart")
    assert follow_the_manual(0, folder)
    return folder / "cart.safetensors"


def test_the_manual_s_nonlinear_model_brings_the_cart_home(tmp_path):
    summary = follow_the_manual(1, tmp_path)
    assert max(abs(float(value)) for value in summary["final"].values()) < 1e-6
    assert summary["solver"]["optimal"] == 1500

    # Also with no terminal cost, and from a whole turn away.
    block = koopman(tmp_path / "pole.safetensors", terminal=False, R={"u": 100},
                    Q={"x": 1, "v": 1, "theta": 100, "omega": 1})
    _, run = simulate(tmp_path / "pole.yaml", tmp_path, 30, block, "excitation=off",
                      "plant.initial={x: -1, theta: 2*pi}")
    assert abs(run["x"][-1]) < 0.01 and abs(run["theta"] - 2 * numpy.pi).max() < 0.02


def test_the_manual_s_cart_pole_works_from_19_of_20_logs(tmp_path):
    def works(summary):
        return bool(summary and summary["mode"] == "armed" and summary["override_share"] < 0.01
                    and summary["guarantee"] == "invariant"
                    and abs(float(summary["final"]["x"])) < 0.05
                    and abs(float(summary["final"]["theta"])) < 0.02)
    assert sum(works(follow_the_manual(0, tmp_path, seed)) for seed in range(1, 21)) >= 19


@both_solvers
@pytest.mark.parametrize("model", ["full", "output", "lifted"])
@pytest.mark.parametrize("dob", ["off", "{bandwidth: 30}"])
def test_a_constant_load_leaves_no_offset(spring, tmp_path, solver, model, dob):
    rig, models = spring
    summary, run = simulate(rig, tmp_path, 12, koopman(models[model], solver=solver), f"dob={dob}",
                            "plant.disturbances.load=2")
    assert abs(run["x"][-200:] - 0.5).max() < 1e-4
    assert summary["solver"]["last"] == "optimal" and summary["solver"]["failed"] == 0


def test_the_dob_does_not_compensate_twice(spring, tmp_path):
    rig, models = spring
    block = koopman(models["full"], offset_bandwidth=0)
    _, raw = simulate(rig, tmp_path, 6, block)
    _, run = simulate(rig, tmp_path, 6, block, "dob={bandwidth: 30}")
    assert run["f.disturbance"][-1] == pytest.approx(-3, abs=0.01)
    assert abs(run["x"] - raw["x"]).max() < 0.005 and abs(run["x"][-1] - 0.5) < 1e-3


def test_a_model_of_the_plant_under_its_dob_goes_through_it(spring, tmp_path):
    rig, dob = spring[0], "dob={bandwidth: 200}"
    law = "controller={plugin: formula, rate: 50, law: {f: 3*sign(sin(t^2))}}"
    model = fit(rig, tmp_path / "dob.safetensors", "--states", "x,v", "--inputs", "f=f.requested",
                "--under-dob", "--period", 0.02, "--delays", 1, "--basis", "linear",
                sets=[dob, law])
    _, run = simulate(rig, tmp_path, 4, koopman(model, offset_bandwidth=0), dob,
                      "plant.disturbances.load=2")
    assert run["x"][-1] == pytest.approx(0.5, abs=0.01)
    assert "has none" in ctrlctl("check", rig, sets=[koopman(model)], status=2).stderr


@both_solvers
def test_limits_slew_and_bounds_are_respected(spring, tmp_path, solver):
    rig, models = spring
    sets = [koopman(models["full"], solver=solver, Q={"x": 100}, R={"f": 0.01}),
            "model.inputs.f={min: -1, max: 6, slew: 40}"]
    _, run = simulate(rig, tmp_path, 4, *sets)
    asked = run["f.requested"]
    assert asked.max() == 6 and asked.min() >= -1 and run["v"].max() > 1.3
    assert abs(numpy.diff(asked)).max() == pytest.approx(40 * 0.02)
    _, run = simulate(rig, tmp_path, 4, *sets, "safety={filter: off, constraints: [abs(v) <= 0.5]}",
                      status=None)
    assert run["v"].max() < 0.57 and run["x"][-1] == pytest.approx(0.5, abs=1e-3)


@both_solvers
def test_a_start_outside_a_bound_is_reported_and_recovered_from(spring, tmp_path, solver):
    rig, models = spring
    sets = [koopman(models["full"], solver=solver, bounds={"x": [-1, 1]}), "plant.initial.x=3"]
    assert simulate(rig, tmp_path, 0.1, *sets)[0]["solver"]["last"] == "relaxed"
    summary, run = simulate(rig, tmp_path, 10, *sets)
    assert abs(run["f.requested"]).max() <= 20 and abs(run["x"][-1] - 0.5) < 1e-4
    assert summary["solver"]["last"] == "optimal" and 5 < summary["solver"]["relaxed"] < 100


@both_solvers
def test_missed_periods_and_tuning_do_not_upset_the_history(spring, tmp_path, solver):
    rig, models = spring
    block = koopman(models["output"], solver=solver)
    load = [{"at": 1, "plant": {"disturbances": {"load": 2}}}]
    trouble = [{"at": 0.2, "stall": 20}, {"at": 0.3, "stall": 3}, {"at": 0.4, "stall": 7},
               {"at": 7, "stall": 500}, {"at": 9, "tune": {"horizon": 30}}]
    _, calm = simulate(rig, tmp_path, 10, block, f"scenario.events={load}")
    _, run = simulate(rig, tmp_path, 10, block, f"scenario.events={load + trouble}")
    assert abs(run["x"] - numpy.interp(run["t"], calm["t"], calm["x"])).max() < 0.02
    assert abs(run["x"][run["t"] > 7] - 0.5).max() < 1e-3


def test_a_periodic_state_takes_the_short_way_across_the_seam(spring, tmp_path):
    rotor = ["plant.parameters.k=0", "model.states.x.periodic=true"]
    model = fit(spring[0], tmp_path / "rotor.safetensors", "--states", "x", "--periodic", "x",
                "--inputs", "f", "--period", 0.02, "--delays", 2, "--basis", "linear",
                sets=[NOISE, *rotor])
    _, run = simulate(spring[0], tmp_path, 15, koopman(model, Q={"x": 10}), *rotor,
                      "plant.initial.x=3 + 4*pi", "setpoint.x=-3")
    assert run["x"].min() > 2.99 + 4 * numpy.pi
    assert run["x"][-1] == pytest.approx(6 * numpy.pi - 3, abs=1e-3)


def test_coupled_tanks_with_every_default(tmp_path):
    rig = SOURCE / "tests" / "rigs" / "tanks.yaml"
    model = fit(rig, tmp_path / "tanks.safetensors", "--states", "h1,h2", "--inputs", "q",
                "--period", 2, duration=1000,
                sets=["controller.law.q=0.00045", "safety=off",
                      "excitation={signal: prbs, amplitude: 0.0003, hold: 20}"])
    summary, run = simulate(rig, tmp_path, 600, koopman(model), "setpoint.h2=0.3",
                            "plant.disturbances.leak=-0.00002")
    assert summary["mode"] == "armed" and abs(run["h2"][-500:] - 0.3).max() < 1e-3


@pytest.mark.parametrize("keys, sets, message", [
    ({"rate": 100}, [], "made for a period of 0.02 s"),
    ({}, ["rate=130"], "not a whole number"),
    ({"Q": {"v": 1}}, [], "the fitted model has no state 'v'"),
    ({"Q": {"x": 0}}, [], "no state has any weight"),
    ({"horizon": 600, "solver": "qp"}, [], "horizon"),
    ({"horizn": 5}, [], "horizon"),
    ({}, ["setpoint={v: 1}"], "none of the states that the setpoint names"),
    ({}, ["controller.model=absent"], "ctrlctl fit"),
])
def test_a_bad_block_is_refused(spring, keys, sets, message):
    rig, models = spring
    sets = [koopman(models["output"], **keys), *sets]
    assert message in ctrlctl("check", rig, sets=sets, status=2).stderr


def test_a_state_that_never_rests_is_refused(spring):
    rig, models = spring
    sets = [koopman(models["full"]), "model.dynamics.v=f - v", "setpoint={v: 1}"]
    assert "'x' never rests" in ctrlctl("check", rig, sets=sets, status=2).stderr


def test_check_shows_the_rig_s_bounds(cart):
    sets = [koopman(cart), "safety.filter=off"]
    report = ctrlctl_json("check", CARTPOLE, sets=sets)["controller"]
    assert (report["solver"], report["rate"], report["terminal"]) == ("qp", 50, True)
    assert report["bounds"] == {"x": pytest.approx([-2.4, 2.4]),
                                "theta": pytest.approx([-0.5, 0.5])}


@pytest.mark.skipif(SANITIZED, reason="a sanitizer allocates, and locks no memory")
def test_swaps_in_the_daemon_trap_nothing(start, plugins, tmp_path, cart):
    trapped = Trapped(start, plugins, tmp_path, "inline")
    daemon = trapped.daemon
    for turn, solver in enumerate(["qp", "cg"], 1):
        daemon.ctrlctl("load", "koopman", f"model={cart}", f"solver={solver}", "isolation=inline")
        daemon.set(x=turn / 10)
        daemon.tune("horizon=40")
        wait_for(lambda: daemon.status().get("solver", {}).get("optimal", 0) >= 10 * turn)
    assert daemon.status()["controller"] == "koopman"
    assert trapped.counts() == NOTHING


@both_isolations
def test_it_runs_at_10_khz(start, spring, tmp_path, isolation):
    fast = ["rate=10000", "model.dynamics={x: 100*v, v: 100*(f - k*x - v)}"]
    model = fit(spring[0], tmp_path / "fast.safetensors", "--states", "x,v", "--inputs", "f",
                "--delays", 1, "--basis", "linear", duration=0.1,
                sets=[*fast, "excitation={signal: prbs, amplitude: 5, hold: 0.001}"])
    daemon = start(spring[0], sets=[*fast, koopman(model, isolation=isolation, timeout=60)])
    wait_for(lambda: daemon.status().get("solver", {}).get("optimal", 0) > 2000)
    wait_for(lambda: abs(daemon.status()["state"]["x"] - 0.5) < 1e-4)
    assert daemon.status()["mode"] == "armed"
