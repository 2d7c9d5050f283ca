"""Plugins built as a user builds them, and what the host gives them."""
import os
import subprocess

import numpy
import pytest
from numpy.testing import assert_allclose

from support import BUILD, SOURCE, build_plugin, ctrlctl, ctrlctl_json, simulate, write_rig

SOURCES = SOURCE / "tests" / "system" / "plugins"
TEMPLATE = BUILD / "plugins" / "template" / "template.so"
RIG = """\
rate: 100
model:
  parameters: {k: 0.5}
  states: {x, y}
  inputs: {u: {min: -100, max: 100}}
  dynamics: {x: u - k*x, y: u}
controller:
  plugin: %s
"""


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    build_plugin(SOURCES / "settings.c", folder / "settings.so")
    build_plugin(SOURCES / "glitching_plant.c", folder / "glitching.so")
    build_plugin(SOURCES / "glitching_plant.c", folder / "hardware.so", "-DSIMULATED=0")
    return folder


@pytest.fixture
def rig_with(plugins, tmp_path):
    """A rig whose controller has these lines, from line 9 on. Its path is relative to the rig."""
    path = os.path.relpath(plugins / "settings.so", tmp_path)
    return lambda *lines: write_rig(tmp_path, RIG % path + "".join(f"  {line}\n" for line in lines))


def test_the_template_settles_and_does_not_wind_up(tmp_path):
    rig = write_rig(tmp_path, RIG % TEMPLATE + "  kp: 8\n  ki: 16\nsetpoint: {x: 3}\n")
    _, run = simulate(rig, tmp_path, 15, "model.inputs.u.max=2", "dob={bandwidth: 5}",
                      "plant.parameters.k=0.6")
    assert run["u"][0] == 0 and numpy.count_nonzero(run["u"] == 2) > 100
    assert run["x"].max() < 3.01 and run["x"][-1] == pytest.approx(3)


def test_settings_of_each_kind_reach_the_plugin(rig_with, tmp_path):
    rig = rig_with("gain: 1/k", "wheels: {left: 4}", "pair: [8, 1.6e1]", "parameter: k",
                   "file: rig.yaml")
    assert simulate(rig, tmp_path, 0.1)[1]["u"][0] == 30.5


@pytest.mark.parametrize("line, words", [
    ("gian: 1", "unknown key 'gian' in controller; did you mean 'gain'?"),
    ("wheels: {lefft: 1}", "unknown key 'lefft' in wheels; did you mean 'left'?"),
    ("wheels: 1", "'wheels' must be a mapping"),
    ("gain: [1]", "'gain' must be a single value"),
    ("gain: .inf", "'.inf' is not a finite number"),
    ("pair: [1, 2, 3]", "'pair' must be a list of 2 numbers"),
    ("file: absent.txt", "cannot open the file")])
def test_a_bad_setting_fails_the_load(rig_with, line, words):
    rig = rig_with("clock: 0", line)
    assert ctrlctl("check", rig, status=2).stderr.startswith(f"ctrlctl: {rig}:10: {words}")


@pytest.mark.parametrize("line, divisor", [
    ("rate: 100", 1), ("rate: 33.3333", 3), ("rate: 2", 50), ("period: 0.07", 7)])
def test_the_sum_of_dt_is_the_time_that_passed(rig_with, tmp_path, line, divisor):
    _, run = simulate(rig_with("clock: 1", line), tmp_path, 3)
    ticks = numpy.arange(300)
    assert_allclose(run["u"], (ticks - ticks % divisor) / 100, atol=1e-12)


@pytest.mark.parametrize("lines", [["period: 0.015"], ["period: 0.02", "rate: 25"]])
def test_a_controller_made_for_another_period_is_refused(rig_with, lines):
    assert "made for a period of 0.0" in ctrlctl("check", rig_with(*lines), status=2).stderr


def test_a_locale_with_a_decimal_comma_changes_nothing(rig_with, tmp_path, monkeypatch):
    if subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de"]).returncode:
        pytest.skip("needs the sources of locales")
    plain = simulate(rig_with("gain: 1.5"), tmp_path, 0.5)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    monkeypatch.setenv("LC_ALL", "de")
    # LeakSanitizer would report the search path that glibc's locale functions keep.
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    numpy.testing.assert_equal(simulate(rig_with("locale: de", "gain: 1.5"), tmp_path, 0.5), plain)
    assert plain[1]["u"][0] == 1.5


@pytest.mark.parametrize("ticks, mode", [(3, "armed"), (4, "fault")])
def test_nan_from_a_sensor_enters_nothing(plugins, tmp_path, ticks, mode):
    summary, run = simulate(
        write_rig(tmp_path, RIG % "formula"), tmp_path, 1, "model.parameters.k=0",
        f"plant={{plugin: {plugins / 'glitching.so'}, ticks: {ticks}}}", "dob={bandwidth: 20}",
        "controller.law={u: 1 - y}", "model.inputs.u.slew=50", status=int(mode == "fault"))
    assert summary["mode"] == mode and numpy.isfinite(list(run.values())).all()
    assert set(run["u"][49:53]) == {run["u"][49]} and abs(run["u.disturbance"]).max() < 1e-9
    if mode == "fault":
        assert "'y'" in summary["cause"] and not run["u"][53:].any()
    else:
        assert_allclose(run["u"][53:], 1 - run["y"][53:])


def test_a_hardware_plant_is_checked_but_never_simulated(plugins, rig_with):
    sets = [f"plant.plugin={plugins / 'hardware.so'}"]
    assert ctrlctl_json("check", rig_with(), sets=sets)["plant"]["simulated"] is False
    assert "is hardware" in ctrlctl("sim", rig_with(), sets=sets, status=2).stderr


def test_a_file_that_is_no_plugin_is_refused(plugins, tmp_path):
    whole = (plugins / "settings.so").read_bytes()
    for image, words in [(b"text", "not a whole"), (whole[:len(whole) // 2], "not a whole"),
                         (whole.replace(b"ctrld_plugin\0", b"other_symbol\0"), "does not export")]:
        (tmp_path / "bad.so").write_bytes(image)
        assert words in ctrlctl("check", write_rig(tmp_path, RIG % "bad.so"), status=2).stderr
