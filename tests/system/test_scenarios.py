"""Scenarios: our own closed-loop tests, and the verdicts of `sim` against NumPy."""
import xml.etree.ElementTree

import numpy
import pytest
from numpy.testing import assert_allclose

from support import CARTPOLE, SOURCE, build_plugin, ctrlctl, ctrlctl_json, simulate, write_rig
from test_manual import blocks

SCENARIOS = sorted((SOURCE / "tests" / "scenarios").glob("*.yaml"))
DECAY = """rate: 100
model:
  parameters: {a: 1}
  states: {y: {}}
  inputs: {u: {min: -5, max: 5}}
  disturbances: {d: {}}
  dynamics: {y: -a*y + u + d}
controller: {plugin: formula, law: {u: 0}}
"""


@pytest.fixture
def rig(tmp_path):
    return write_rig(tmp_path, DECAY + "plant: {initial: {y: 1}}\n")


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_scenario(path):
    summary = ctrlctl_json("sim", path, status=None)
    assert summary["expectations"]
    assert [item for item in summary["expectations"] if not item["passed"]] == []
    assert summary["passed"]


def test_the_manual_s_examples(tmp_path):
    path = write_rig(tmp_path, CARTPOLE.read_text() + "".join(blocks("scenarios.md", "yaml")))
    assert len(ctrlctl_json("sim", path)["expectations"]) == 3


def test_measured_values_are_those_of_the_rows(rig, tmp_path):
    summary, run = simulate(rig, tmp_path, 4, """scenario={duration: 4, cost: y^2, expect: {
        a: {settles: y <= 0.1, by: 2.31}, b: {settles: y <= 0.1, by: 2.3},
        c: {never: t*y, exceeds: 0.36}, d: {always: y >= 0.1, from: 1, to: 2},
        e: {cost_below: 1, of: y, from: 1}, f: {never: sqrt(y - 0.5), exceeds: 9},
        g: {settles: y >= 0.5, by: 4}}}""", status=1)
    t, y = run["t"], run["y"]
    results = summary["expectations"]
    assert [item["passed"] for item in results] == [True, False, False, True, True, False, False]
    assert_allclose([item["value"] for item in results[:5]],
                    [2.31, 2.31, (t * y).max(), y[199] - 0.1, y[100:].sum() / 100])
    assert results[5]["value"] is None and results[6]["value"] is None
    assert summary["cost"] == pytest.approx((y**2).sum() / 100)


def test_changes_to_the_plant_come_at_their_tick(rig, tmp_path):
    _, run = simulate(rig, tmp_path, 3, """scenario.events=[
        {at: 2, plant: {parameters: {a: 0}}}, {at: 1, kick: {y: 2}},
        {at: 2.5, plant: {disturbances: {d: 1}}}]""")
    t = run["t"]
    decayed = numpy.minimum(t, 2)
    assert_allclose(run["y"], numpy.exp(-decayed) + (t >= 1) * 2 * numpy.exp(1 - decayed)
                    + numpy.maximum(t - 2.5, 0), atol=1e-8)


def test_the_plant_is_judged_through_a_stall(rig, tmp_path):
    summary, run = simulate(rig, tmp_path, 1, "safety={filter: off, constraints: [y <= 2]}",
                            """scenario.events=[{at: 0.1, stall: 20}, {at: 0.15, kick: {y: 9}},
                            {at: 0.18, kick: {y: -9}}, {at: 0.2, setpoint: {y: 7}}]""", status=1)
    assert (summary["ticks"], summary["violations"]) == (80, 3)
    assert (run["t"][10], run["y.setpoint"][10]) == (0.3, 7) and run["y"].max() == 1


def test_tuning_keeps_the_controller_s_memory(rig, tmp_path):
    build_plugin(SOURCE / "plugins" / "template" / "template.c", tmp_path / "pi.so")
    sets = [f"controller={{plugin: {tmp_path / 'pi.so'}, ki: 2}}", "setpoint={y: 2}"]
    _, plain = simulate(rig, tmp_path, 2, *sets)
    _, same = simulate(rig, tmp_path, 2, *sets, "scenario.events=[{at: 1, tune: {ki: 2}}]")
    _, other = simulate(rig, tmp_path, 2, *sets, "scenario.events=[{at: 1, tune: {ki: 9}}]")
    assert_allclose(same["u"], plain["u"], atol=1e-9)
    assert (other["u"][:100] == plain["u"][:100]).all()
    assert abs(other["u"] - plain["u"]).max() > 0.1


@pytest.mark.parametrize("expect, status", [
    ("[]", 1), ("[{mode: fault}]", 0), ("[{mode: armed}]", 1), ("[{mode: fault, to: 2}]", 1)])
def test_only_an_expected_fault_passes(rig, expect, status):
    ctrlctl("sim", rig, status=status, sets=[f"""scenario={{expect: {expect}, events: [
        {{at: 1, command: stop}}, {{at: 3, command: reset}}, {{at: 4, command: stop}}]}}"""])


def test_a_run_cut_short_proves_nothing(rig):
    for expect in ["{always: y <= 2, from: 5}", "{always: y <= 2, to: 5}",
                   "{settles: y <= 2, by: 5}"]:
        result = ctrlctl("sim", rig, "--duration", 4, status=1,
                         sets=[f"scenario.expect=[{expect}]"])
        assert "too soon" in result.stdout


def test_junit_keeps_text_as_text(rig, tmp_path):
    ctrlctl("sim", rig, "--junit", tmp_path / "out.xml", status=1, sets=[
        "name=a<b&c",
        r"""scenario.expect={"</x> & \"é\" \x01": {always: y <= 0}, b: {mode: armed}}"""])
    suite = xml.etree.ElementTree.parse(tmp_path / "out.xml").find("testsuite")
    assert [suite.get(key) for key in ("name", "tests", "failures")] == ["a<b&c", "3", "1"]
    assert [(case.get("name"), case.find("failure") is None) for case in suite] == [
        ('</x> & "é" ?', False), ("b", True), ("run", True)]


@pytest.mark.parametrize("line, words", [
    ("events: [{at: 1, setpont: {y: 1}}]", "setpoint"),
    ("events: [{at: 1}]", "one thing"),
    ("events: [{at: 1, stall: 1, stale: 1}]", "one thing"),
    ("events: [{at: 10, stall: 1}]", "after the last tick"),
    ("events: [{at: 1, kick: {z: 1}}]", "no state 'z'"),
    ("events: [{at: 1, plant: {lag: 1}}]", "unknown key"),
    ("events: [{at: 1, tune: {lwa: 1}}]", "law"),
    ("events: [{at: 1, tune: {dob.bandwidth: 1}}]", "no DOB"),
    ("events: [{at: 1, load: {plugin: pdi}}]", "pid"),
    ("events: [{at: 1, excitation: {signal: chirp, amplitude: 1}}]", "duration"),
    ("expect: [{settles: y <= 1}]", "'by' is missing"),
    ("expect: [{always: y}]", "<="),
    ("expect: [{always: y <= 1, mode: armed}]", "one thing"),
    ("expect: [{mode: armed, from: 2, to: 2}]", "no tick"),
    ("expect: {a: }", "nothing is expected"),
    ("cost: d^2", "'d'"),
])
def test_a_bad_scenario_is_refused_at_its_line(tmp_path, line, words):
    path = write_rig(tmp_path, f"{DECAY}scenario:\n  {line}\n")
    for command in ("check", "sim"):
        message = ctrlctl(command, path, status=2).stderr
        assert "rig.yaml:10:" in message and words in message


def test_one_set_swaps_hardware_for_the_simulation(tmp_path, plugins):
    path = write_rig(tmp_path, f"""{DECAY}
plant: {{plugin: {plugins("mock_hardware")}, correction: 5}}
scenario: {{events: [{{at: 0, kick: {{y: 1}}}}], expect: [{{always: y >= 1.9, to: 0.05}}]}}""")
    assert ctrlctl_json("check", path)["scenario"]["events"] == 1
    ctrlctl("sim", path, status=2)
    ctrlctl("sim", path, sets=["plant.initial.y=1", "plant.plugin=sim"])
    ctrlctl("sim", path, sets=["plant.plugin=sim", "plant.intial.y=1"], status=2)
    path = write_rig(tmp_path, DECAY + "plant: {plugin: sim, intial: {y: 1}}")
    assert "initial" in ctrlctl("sim", path, sets=["plant.plugin=sim"], status=2).stderr
