"""Sampling, the Riccati equation and the `lqr` controller against SciPy; points of rest against
closed forms."""
import math
import subprocess

import numpy
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

from support import BUILD, CARTPOLE, ctrlctl, ctrlctl_json, simulate, write_rig


def design(a, b, q, r, period):
    """The sampled A and B, the gain and the cost to go."""
    n, m = b.shape
    sampled = scipy.linalg.expm(numpy.block([[a, b], [numpy.zeros((m, n + m))]]) * period)
    ad, bd = sampled[:n, :n], sampled[:n, n:]
    cost = scipy.linalg.solve_discrete_are(ad, bd, q, r)
    return ad, bd, numpy.linalg.solve(r + bd.T @ cost @ bd, bd.T @ cost @ ad), cost


def gain_of(report):
    return numpy.array([list(row.values()) for row in report["gain"].values()])


@pytest.mark.parametrize("n, m", [(1, 1), (1, 3), (2, 1), (4, 1), (7, 3), (12, 4), (64, 32)])
@pytest.mark.parametrize("period, stiffness", [(1e-4, 0), (0.01, 0), (0.5, 0), (0.01, 1e4)])
def test_sampling_and_riccati_match_scipy(n, m, period, stiffness):
    random = numpy.random.default_rng([n, m])
    a, b = random.normal(size=(n, n)) / math.sqrt(n), random.normal(size=(n, m))
    a[0, 0] -= stiffness
    q, r = (root @ root.T + numpy.eye(len(root)) for root in
            (random.normal(size=(n, n)), random.normal(size=(m, m))))
    given = numpy.concatenate([[n, m, period], *(matrix.ravel() for matrix in (a, b, q, r))])
    found = numpy.frombuffer(subprocess.run([BUILD / "tests" / "matrix_probe"], check=True,
                                            input=given.tobytes(), stdout=subprocess.PIPE).stdout)
    expected = design(a, b, q, r, period)
    for matrix, tolerance in zip(expected, (1e-12, 1e-12, 1e-6, 1e-6)):
        ours, found = found[:matrix.size], found[matrix.size:]
        assert_allclose(ours, matrix.ravel(), rtol=0, atol=tolerance * abs(matrix).max() + 1e-15)
    radius = abs(numpy.linalg.eigvals(expected[0])).max()
    assert radius - 1e-12 <= found[0] <= radius * (1 + 1e-5) + 1e-12


def test_cartpole_gain_matches_the_textbook_linearisation():
    cart, pole, length, gravity = 1.0, 0.1, 0.5, 9.81
    mass = numpy.array([[cart + pole, pole * length], [pole * length, 4 / 3 * pole * length**2]])
    by_angle, by_force = numpy.linalg.solve(mass, [[0, 1], [pole * gravity * length, 0]]).T
    a = numpy.array([[0, 1, 0, 0], [0, 0, by_angle[0], 0], [0, 0, 0, 1], [0, 0, by_angle[1], 0]])
    b = numpy.array([[0], [by_force[0]], [0], [by_force[1]]])
    report = ctrlctl_json("check", CARTPOLE, sets=["safety.filter=off"])["controller"]
    assert_allclose(gain_of(report),
                    design(a, b, numpy.diag([1, 1, 10, 1]), numpy.array([[0.1]]), 0.02)[2], 1e-9)


def regulated(folder, dynamics, inputs, setpoint, **weights):
    return write_rig(folder, {
        "rate": 200, "setpoint": setpoint, "controller": {"plugin": "lqr", **weights},
        "model": {"states": dict.fromkeys(dynamics), "inputs": inputs, "dynamics": dynamics}})


def limits(low, high):
    return {"min": low, "max": high}


# Dynamics, inputs, setpoint, and where the inputs and the other states must rest.
RESTS = {
    "arm under gravity": ({"a": "w", "w": "u - 9*sin(a) - w"}, {"u": limits(-12, 12)}, {"a": 1},
                          {"u": 9 * math.sin(1), "w": 0}),
    "heater": ({"T": "(u - 0.8*(T - 20))/3"}, {"u": limits(0, 100)}, {"T": 60}, {"u": 32}),
    "input that only pulls": ({"x": "u + 3 - x"}, {"u": limits(-5, -1)}, {"x": 1}, {"u": -2}),
    "unlimited input": ({"x": "u - 400*x"}, {"u": None}, {"x": 50}, {"u": 20000}),
    "input with one limit": ({"x": "u - x"}, {"u": {"min": 0}}, {"x": 7}, {"u": 7}),
    "tank": ({"h": "u - 0.5*sqrt(h)"}, {"u": limits(0, 3)}, {"h": 4}, {"u": 1}),
    "two tanks": ({"g": "u - 2*sqrt(g)", "h": "2*sqrt(g) - sqrt(h)"}, {"u": limits(0, 5)},
                  {"h": 4}, {"u": 2, "g": 1}),
    "coupled tanks": ({"g": "u - sqrt(g - h)", "h": "sqrt(g - h) - 2*sqrt(h)"},
                      {"u": limits(0, 5)}, {"h": 1}, {"u": 2, "g": 5}),
    "rotor": ({"z": "v", "v": "2e-5*u^2 - 9.8"}, {"u": limits(0, 1200)}, {"z": 1}, {"u": 700}),
    "rotor with lag": ({"z": "v", "v": "2e-5*w^2 - 9.8", "w": "20*(u - w)"},
                       {"u": limits(0, 1200)}, {"z": 1}, {"u": 700, "w": 700}),
    "levitated ball": ({"gap": "v", "v": "9.8 - 2e-3*(i/gap)^2", "i": "(u - 10*i)/0.05"},
                       {"u": limits(0, 24)}, {"gap": 0.01}, {"u": 7, "i": 0.7}),
    "motor holding a load": ({"a": "w", "w": "(0.05*i - 0.1)/1e-4", "i": "(u - 2*i - 0.05*w)/1e-3"},
                             {"u": limits(-12, 12)}, {"a": 1}, {"u": 4, "i": 2, "w": 0}),
    "piezo stage in metres": ({"x": "v", "v": "4e7*(1e-7*u - x) - 600*v"}, {"u": limits(0, 150)},
                              {"x": 5e-6}, {"u": 50, "v": 0}),
    "chamber in pascals": ({"p": "4e5*u - 2*(p - 1e5)", "x": "v", "v": "(p - 1e5)/1e3 - 900*x - v"},
                           {"u": limits(0, 1)}, {"x": 0.1}, {"u": 0.45, "p": 1.9e5}),
    "reactor": ({"c": "1 - c - 7.2e10*exp(-8750/T)*c",
                 "T": "350 - T + 209*7.2e10*exp(-8750/T)*c + 2.09*(u - T)"},
                {"u": limits(250, 350)}, {"T": 350},
                {"c": 1 / (1 + 7.2e10 * math.exp(-25)),
                 "u": 350 - 100 / (1 + math.exp(25) / 7.2e10)}),
    "strong input at its limit": ({"x": "u + w - 9.5 - x"}, {"u": limits(0, 1), "w": limits(0, 9)},
                                  {"x": 0}, {"u": 0.5, "w": 9}),
    "two inputs": ({"x": "u + w - 3", "y": "u - w - y"}, {"u": limits(0, 9), "w": limits(0, 9)},
                   {"x": 0, "y": 1}, {"u": 2, "w": 1}),
}


@pytest.mark.parametrize("name", RESTS)
def test_the_point_of_rest_is_found(tmp_path, name):
    dynamics, inputs, setpoint, expected = RESTS[name]
    report = ctrlctl_json("check", regulated(tmp_path, dynamics, inputs, setpoint))["controller"]
    found = report["about"] | report["holding_input"]
    for signal, value in (setpoint | expected).items():
        assert found[signal] == pytest.approx(value, rel=1e-6, abs=1e-9), signal


def test_the_gain_is_for_the_setpoint(tmp_path):
    rig = regulated(tmp_path, *RESTS["arm under gravity"][:3], Q={"a": 30}, R={"u": 0.2}, rate=50)
    a = numpy.array([[0, 1], [-9 * math.cos(1), -1]])
    expected = design(a, numpy.array([[0], [1]]), numpy.diag([30, 0]), numpy.array([[0.2]]), 0.02)
    assert_allclose(gain_of(ctrlctl_json("check", rig)["controller"]), expected[2], 1e-9)


@pytest.mark.parametrize("name", ["arm under gravity", "motor holding a load", "heater"])
def test_a_load_is_held_with_no_offset(tmp_path, name):
    dynamics, inputs, setpoint, expected = RESTS[name]
    _, run = simulate(regulated(tmp_path, dynamics, inputs, setpoint), tmp_path, 60)
    for signal, value in (setpoint | expected).items():
        assert run[signal][-1] == pytest.approx(value, abs=1e-6), signal


def test_a_speed_loop_lets_its_position_run(tmp_path):
    rig = regulated(tmp_path, {"x": "v", "v": "u - 0.1*v*abs(v)"}, {"u": limits(-9, 9)}, {"v": 5},
                    Q={"v": 4})
    _, run = simulate(rig, tmp_path, 10)
    assert (run["v"][-1], run["u"][-1]) == pytest.approx((5, 2.5))
    assert run["x"][-1] > 45


@pytest.mark.parametrize("dynamics, setpoint, weights, words", [
    ({"x": "u - x"}, {"x": 1.001}, {}, "'x' drifts"),
    ({"x": "v", "v": "u"}, {"v": 1}, {}, "'x' drifts"),
    ({"x": "1e5*(u - x)", "y": "1e-5"}, {"x": 0.5}, {}, "'y' drifts"),
    ({"x": "u", "y": "y"}, {}, {}, "no LQR gain"),
    ({"x": "u - x", "y": "y + u"}, {}, {"Q": {"x": 1}}, "unstable"),
])
def test_what_cannot_be_regulated_is_refused(tmp_path, dynamics, setpoint, weights, words):
    rig = regulated(tmp_path, dynamics, {"u": limits(-1, 1)}, setpoint, **weights)
    assert words in ctrlctl("check", rig, status=2).stderr


def test_the_largest_rig_is_regulated(tmp_path):
    """32 masses in a row, each with its own force."""
    count = 32
    dynamics = {f"x{i}": f"v{i}" for i in range(count)} | {
        f"v{i}": f"u{i} + x{(i - 1) % count} - 2*x{i} + x{(i + 1) % count} - sin(x{i})"
        for i in range(count)}
    rig = regulated(tmp_path, dynamics, {f"u{i}": limits(-9, 9) for i in range(count)},
                    {f"x{i}": 0.5 for i in range(count)}, rate=50)
    eye = numpy.eye(count)
    springs = numpy.roll(eye, 1, 0) + numpy.roll(eye, -1, 0) - (2 + math.cos(0.5)) * eye
    expected = design(numpy.block([[0 * eye, eye], [springs, 0 * eye]]),
                      numpy.vstack([0 * eye, eye]), numpy.eye(2 * count), eye, 0.02)[2]
    assert_allclose(gain_of(ctrlctl_json("check", rig)["controller"]), expected, atol=1e-9)
    _, run = simulate(rig, tmp_path, 20, "dob={bandwidth: 10}", "plant.initial={x3: 1, v31: -1}")
    for i in range(count):
        assert (run[f"x{i}"][-1], run[f"u{i}"][-1]) == pytest.approx((0.5, math.sin(0.5)), abs=1e-3)
