"""ctrlctl train q, the artefacts that it writes, and the qpolicy controller."""
import hashlib
import itertools
import json
import os
import pty
import struct
import subprocess

import numpy
import pytest
import yaml
from scipy.interpolate import RegularGridInterpolator

from support import CARTPOLE, CTRLCTL, SOURCE, ctrlctl, ctrlctl_json, simulate

PENDULUM = SOURCE / "config" / "pendulum.yaml"
TABLE = SOURCE / "config" / "pendulum.safetensors"
COARSE = "train.q.grid={theta: 24, omega: {range: [-8, 8], nodes: 21}}"
TYPES = {"F64": "<f8", "F32": "<f4"}

TANK = """
rate: 10
model:
  states: {h: {unit: m, saturate: [0, 2]}}
  inputs: {q: {min: 0, max: 0.03}}
  dynamics: {h: q - 0.015*sqrt(h)}
setpoint: {h: 1.3}
"""
MOTOR = """
rate: 2000
model:
  states: {a: {periodic: true}, w: {}, i: {}}
  inputs: {v: {min: -12, max: 12}}
  dynamics: {a: w, w: 40*i - 2*w, i: (v - 3*i - 0.1*w)/0.1}
setpoint: {a: 2}
train: {q: {grid: {w: [-40, 40], i: [-5, 5]}}}
"""
PUCK = """
rate: 100
model:
  states: {x: {}, y: {}, vx: {}, vy: {}}
  inputs: {fx: {min: -1, max: 1}, fy: {min: -1, max: 2}}
  dynamics: {x: vx, y: vy, vx: fx + 0.3*fy, vy: fy - 0.5}
setpoint: {x: 0.5, y: -0.3}
plant: {plugin: sim, initial: {x: -1, y: 1}}
train: {q: {grid: {x: [-2, 2], y: [-2, 2], vx: [-2, 2], vy: [-2, 2]}}}
"""


def read_artefact(path):
    data = path.read_bytes()
    length, = struct.unpack_from("<Q", data)
    header = json.loads(data[8:8 + length])
    metadata = header.pop("__metadata__")
    body = data[8 + length:]
    return metadata, {name: numpy.frombuffer(body[slice(*entry["data_offsets"])],
                                             TYPES[entry["dtype"]]).reshape(entry["shape"]).copy()
                      for name, entry in header.items()}


def write_artefact(path, metadata, tensors):
    """With a true checksum, and with no care for alignment."""
    header = {}
    body = b""
    for name, tensor in sorted(tensors.items()):
        header[name] = {"dtype": f"F{8 * tensor.itemsize}", "shape": tensor.shape,
                        "data_offsets": [len(body), len(body) + tensor.nbytes]}
        body += tensor.tobytes()
    header["__metadata__"] = dict(metadata, checksum=hashlib.sha256(body).hexdigest())
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + body)


def train(rig, path, *sets, seed=0):
    return ctrlctl_json("train", "q", rig, "-o", path, "--seed", seed, sets=sets)


def write_rig(folder, text):
    rig = folder / "rig.yaml"
    rig.write_text(text + "controller: {plugin: qpolicy, table: table.safetensors}\n")
    return rig


def refusal(*sets):
    return ctrlctl("check", PENDULUM, sets=("safety.filter=off", *sets), status=2).stderr


def distance(angle, target):
    return abs((angle - target + numpy.pi) % (2 * numpy.pi) - numpy.pi)


def holds_upright(folder, *sets):
    _, run = simulate(PENDULUM, folder, 10, "safety=off", "fallback=off", *sets)
    return bool(distance(run["theta"][run["t"] >= 7], numpy.pi).max() < 0.3)


def reference_table(discount, off_grid_cost):
    """Plain value iteration on the coarse grid, with SciPy's interpolation."""
    angles = numpy.linspace(0, 2 * numpy.pi, 25)
    speeds = numpy.linspace(-8, 8, 21)
    theta, omega, torque = numpy.meshgrid(angles[:-1], speeds, [-5, 0, 5], indexing="ij")
    cost = (theta - numpy.pi) ** 2 + 0.01 * omega ** 2 + 0.0001 * torque ** 2

    def rate(x):
        return numpy.array([x[1], torque - 9.81 * numpy.sin(x[0]) - 0.2 * x[1]])
    x = numpy.array([theta, omega])
    for _ in range(200):
        x = x + 0.0005 * rate(x + 0.00025 * rate(x))
    cost += off_grid_cost * (abs(x[1]) > 8)
    points = numpy.stack([x[0] % (2 * numpy.pi), x[1].clip(-8, 8)], axis=-1)
    q = numpy.zeros_like(cost)
    for _ in range(400):
        value = q.min(axis=-1)
        ahead = RegularGridInterpolator((angles, speeds), numpy.vstack([value, value[:1]]))
        q = cost + discount * ahead(points)
    return q


@pytest.mark.parametrize("settings", [
    ["train.q.method=value_iteration"],
    ["train.q.episodes=200000", "train.q.steps=2", "train.q.exploration=1"]])
def test_both_methods_reach_an_independent_solution(tmp_path, settings):
    path = tmp_path / "table"
    train(PENDULUM, path, COARSE, "train.q.discount=0.9", "train.q.off_grid_cost=30", *settings)
    assert read_artefact(path)[1]["q"] == pytest.approx(reference_table(0.9, 30), abs=2e-3)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_q_learning_swings_up(tmp_path, seed):
    path = tmp_path / "table"
    summary = train(PENDULUM, path, "train.q.method=q_learning", "train.q.grid.theta=50",
                    "train.q.grid.omega.nodes=51", seed=seed)
    assert summary["trial"]["settled"] and summary["trial"]["cost"] < 140
    assert holds_upright(tmp_path, f"controller.table={path}")


def test_the_example_table_is_what_the_example_trains(tmp_path):
    summary = train(PENDULUM, tmp_path / "table")
    fresh_metadata, fresh = read_artefact(tmp_path / "table")
    metadata, committed = read_artefact(TABLE)
    assert committed["q"] == pytest.approx(fresh["q"], abs=0.01)
    assert dict(metadata, checksum="") == dict(fresh_metadata, checksum="")
    assert summary["trial"]["random_starts_settled"] == summary["trial"]["random_starts"]

    _, run = simulate(PENDULUM, tmp_path, 10, "safety=off", "dob=off", "plant={plugin: sim}")
    theta, omega, torque = (run[name][::100] for name in ("theta", "omega", "torque"))
    cost = distance(theta, numpy.pi) ** 2 + 0.01 * omega ** 2 + 0.0001 * torque ** 2
    assert summary["trial"]["cost"] == pytest.approx(cost.sum(), rel=0.01)
    assert not (numpy.flatnonzero(numpy.diff(run["torque"])) % 100 != 99).any()


def count_swing_ups(folder, *sets):
    """Of 35 pendulums that are not the model, seen through an encoder, a tick late."""
    encoder = "model.sensors={encoder: {measures: theta, resolution: 2*pi/16384}}"
    return sum(holds_upright(folder, encoder, "model.delay=0.001", *sets,
                             f"plant.parameters.l={length / 10}",
                             f"plant.disturbances.push={amplitude}*sin(2*t)")
               for length, amplitude in itertools.product(range(7, 14), range(5)))


def test_the_dob_carries_the_policy_to_other_pendulums(tmp_path):
    counts = {limit: count_swing_ups(
        tmp_path, f"model.inputs.torque={{unit: N m, min: -{limit}, max: {limit}}}")
        for limit in (8, 12, 20)}
    without = count_swing_ups(tmp_path, "dob=off")
    print(f"of 35, by actuator limit: {counts}; without the DOB: {without}")
    assert min(counts.values()) >= 33
    assert without < min(counts.values())


@pytest.mark.parametrize("text, duration, tolerance", [(TANK, 200, 0.05), (MOTOR, 2, 0.15),
                                                       (PUCK, 15, 0.25)],
                         ids=["one state", "three states", "four states, two inputs"])
def test_defaults_reach_the_setpoint(tmp_path, text, duration, tolerance):
    rig = write_rig(tmp_path, text)
    train(rig, tmp_path / "table.safetensors")
    _, run = simulate(rig, tmp_path, duration)
    for state, target in yaml.safe_load(text)["setpoint"].items():
        assert abs(run[state][run["t"] > 0.7 * duration] - target).max() < tolerance


def test_defaults_keep_an_unstable_plant_on_the_grid(tmp_path):
    path = tmp_path / "table"
    train(CARTPOLE, path,
          "train.q.grid={x: [-2.4, 2.4], v: [-3, 3], theta: [-0.4, 0.4], omega: [-3, 3]}")
    summary, run = simulate(CARTPOLE, tmp_path, 20, "safety.filter=off",
                            f"controller={{plugin: qpolicy, table: {path}}}")
    assert summary["violations"] == 0 and abs(run["x"][run["t"] > 10]).max() < 0.7


def test_signals_bind_by_name(tmp_path):
    rig = write_rig(tmp_path, PUCK)
    train(rig, tmp_path / "table.safetensors",
          *(f"train.q.grid.{name}={{range: [-2, 2], nodes: {nodes}}}"
            for name, nodes in (("x", 9), ("y", 7), ("vx", 5), ("vy", 6))))
    _, first = simulate(rig, tmp_path, 5)
    _, second = simulate(rig, tmp_path, 5, "model.states={vy: {}, x: {}, vx: {}, y: {}}",
                         "model.inputs={fy: {min: -1, max: 2}, fx: {min: -1, max: 1}}")
    assert list(first) != list(second) and len(set(first["fx"])) > 1
    for name in first:
        assert (first[name] == second[name]).all(), name


def test_the_policy_wraps_angles_and_takes_the_edge_when_off_the_grid(tmp_path):
    table = read_artefact(TABLE)[1]["q"]

    def action(theta, omega):
        return simulate(PENDULUM, tmp_path, 0.001, "safety=off",
                        f"plant.initial={{theta: {theta}, omega: {omega}}}")[1]["torque"][0]
    for row, turns, (column, omega) in itertools.product(
            (3, 50, 70, 119), (-3, 0, 1000), ((0, -1e6), (45, -2), (120, 8), (120, 9))):
        expected = [-5, 0, 5][table[row, column].argmin()]
        assert action(2 * numpy.pi * (row / 120 + turns), omega) == expected
    for omega, column in ((-2, 45), (2, 75)):
        across_the_seam = table[119, column] + table[0, column]
        assert action(-numpy.pi / 120, omega) == [-5, 0, 5][across_the_seam.argmin()]


def test_the_seam_may_lie_at_the_setpoint(tmp_path):
    tables = []
    for axis in ("24", "{range: [-pi, pi], nodes: 24}"):
        train(PENDULUM, tmp_path / "table", COARSE, f"train.q.grid.theta={axis}",
              "train.q.off_grid_cost=30")
        tables.append(read_artefact(tmp_path / "table")[1]["q"])
    assert numpy.roll(tables[1], 12, axis=0) == pytest.approx(tables[0], abs=0.01)


def test_the_table_moves_with_a_setpoint_that_the_equations_ignore(tmp_path):
    rig = write_rig(tmp_path, MOTOR)
    train(rig, tmp_path / "table.safetensors", "train.q.period=0.01")
    summary, _ = simulate(rig, tmp_path, 2, "setpoint.a=-1")
    assert summary["final"]["a"] == pytest.approx(-1, abs=0.2)


def test_a_step_that_is_not_finite_is_avoided(tmp_path):
    rig = write_rig(tmp_path, TANK)
    path = tmp_path / "table.safetensors"
    summary = train(rig, path, "model.states.h={}", "train.q.grid.h=[-0.5, 2]",
                    "plant={plugin: sim, initial: {h: 0.5}}")
    q = read_artefact(path)[1]["q"]
    assert summary["trial"]["settled"] and numpy.isfinite(q).all()
    assert q[0].min() > summary["off_grid_cost"] / (1 - summary["discount"])


def test_one_seed_gives_the_same_bytes(tmp_path):
    for name, seed in (("a", 7), ("b", 7), ("c", 8)):
        train(PENDULUM, tmp_path / name, COARSE, "train.q.episodes=500", seed=seed)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    (metadata, one), (_, other) = read_artefact(tmp_path / "a"), read_artefact(tmp_path / "c")
    assert (one["q"] != other["q"]).any()
    assert metadata["command"].startswith("ctrlctl train q pendulum.yaml --seed 7 --set ")


def test_progress_shows_only_on_a_terminal(tmp_path):
    assert ctrlctl("train", "q", PENDULUM, "-o", tmp_path / "table", sets=[COARSE]).stderr == ""
    master, terminal = pty.openpty()
    with subprocess.Popen([CTRLCTL, "train", "q", PENDULUM, "-o", tmp_path / "table"],
                          stdout=subprocess.DEVNULL, stderr=terminal) as process:
        os.close(terminal)
        with open(master, "rb") as screen:
            shown = b""
            while b"value iteration: " not in shown:
                shown += screen.read1()
    assert process.returncode == 0 and b"%" in shown


@pytest.mark.parametrize("assignment, message", [
    ("train.q.discont=0.9", "discount"),
    ("train.qq={}", "unknown key 'qq'"),
    ("train.q.discount=1", "discount"),
    ("train.q.grid={theta: 50}", "no range for 'omega'"),
    ("train.q.grid.omga=[0, 1]", "omega"),
    ("train.q.grid.omega=[1, 1]", "empty"),
    ("train.q.grid.theta=[0, 7]", "more than a turn"),
    ("train.q.grid.theta=[-1, 1]", "setpoint of 'theta' is off the grid"),
    ("train.q.grid.theta=1", "theta"),
    ("train.q.grid.theta=1000000", "the limit is 8388608"),
    ("train.q.actions.torque=[]", "1 to 4096"),
    ("train.q.actions.torque=[13]", "beyond the limits"),
    ("train.q.cost=log(omega)", "the cost is"),
    ("train.q.cost=push", "push"),
    ("train.q.period=0.0105", "whole number of ticks"),
    ("train.q.period=1e9", "period"),
    ("train.q.method=sarsa", "q_learning"),
])
def test_bad_settings_are_refused_and_leave_the_file(tmp_path, assignment, message):
    path = tmp_path / "table"
    path.write_text("old")
    result = ctrlctl("train", "q", PENDULUM, "-o", path, sets=[assignment], status=2)
    assert message in result.stderr and message in refusal(assignment)
    assert path.read_text() == "old" and os.listdir(tmp_path) == ["table"]


def test_bad_usage_is_refused(tmp_path):
    rig = write_rig(tmp_path, TANK)
    five = ["model.states={h: {}, a: {}, b: {}, c: {}, d: {}}",
            "model.dynamics={h: q, a: h, b: a, c: b, d: c}"]
    for words, sets, message in (
            (["q", rig], [], "-o FILE"), (["z", rig], [], "no trainer 'z'"),
            (["q", rig, "-o", rig], [], "the rig itself"),
            (["q", rig, "-o", tmp_path / "no" / "table"], [], "cannot write"),
            (["q", rig, "-o", tmp_path / "table"], five, "at most 4 states")):
        assert message in ctrlctl("train", *words, sets=sets, status=2).stderr


@pytest.mark.parametrize("assignment, message", [
    ("controller.table=/nonexistent/t", f"ctrlctl train q {PENDULUM} -o /nonexistent/t"),
    ("model.parameters.g=9.7", "accept_other_model"),
    ("setpoint.theta=1", "trained for a setpoint of 3.14159"),
    ("controller.rate=20", "period of 0.1 s, not 0.05 s"),
    ("model.states.omega.unit=rpm", "'omega' in 'rad/s'"),
    ("model.states.theta.periodic=false", "periodic"),
    ("model.inputs.brake={min: 0, max: 1}", "nothing of the input 'brake'"),
])
def test_a_table_for_something_else_is_refused(assignment, message):
    assert message in refusal("train=", assignment)


def test_another_model_is_accepted_on_request(tmp_path):
    assert holds_upright(tmp_path, "model.parameters.g=9.7", "controller.accept_other_model=true")


@pytest.mark.parametrize("key, change, message", [
    ("kind", "network", "of kind 'network'"),
    ("version", "2", "format version '2'"),
    ("period", "fast", "'period'"),
    ("period", "0.0125", "whole number"),
    ("states", '[["theta","rad"],["speed","rad/s"]]', "no state 'speed'"),
    ("states", '[["theta","rad"],["theta","rad"]]', "'states'"),
    ("q", lambda q: -q, "test vector"),
    ("q", lambda q: q * numpy.float32("nan"), "not finite"),
    ("q", lambda q: q[:1], "axis for 'theta'"),
    ("q", lambda q: q[:0], "entries"),
    ("q", lambda q: q[..., :2], "has size 2, not 3"),
    ("q", lambda q: q[0], "2 dimensions"),
    ("axes", lambda axes: axes * 0, "axis for 'theta'"),
    ("actions", lambda actions: actions * 2, "test vector"),
    ("test.inputs", lambda inputs: inputs[1:], "test.inputs"),
])
def test_an_altered_table_is_refused(tmp_path, key, change, message):
    path = tmp_path / "table"
    metadata, tensors = read_artefact(TABLE)
    write_artefact(path, metadata, tensors)
    ctrlctl("check", PENDULUM, sets=["safety=off", f"controller.table={path}"])
    if key in metadata:
        metadata[key] = change
    else:
        tensors[key] = change(tensors[key])
    write_artefact(path, metadata, tensors)
    assert message in refusal(f"controller.table={path}")


def test_a_damaged_table_is_refused(tmp_path):
    path = tmp_path / "table"
    data = TABLE.read_bytes()
    for damaged, message in ((b"", "no header"), (data[:100], "within its header"),
                             (data[:-1], "cut short"), (data + b"\0", "follow its last"),
                             (data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "checksum"),
                             (PENDULUM.read_bytes(), "no header")):
        path.write_bytes(damaged)
        assert message in refusal(f"controller.table={path}")
