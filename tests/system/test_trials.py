"""Trying things on a live loop: a shadow controller, excitation, and printing the result."""
import os
import shutil

import numpy
import pytest
import yaml
from running import ARMED, CART, wait_for
from support import ctrlctl, ctrlctl_json, read_csv


def shadow(daemon, plugin, *settings, ok=True):
    return daemon.ask("load", ok=ok, shadow=True, plugin=str(plugin), settings=settings)


def test_a_shadow_is_seen_and_has_no_authority_until_promoted(start, tmp_path):
    daemon = start(sets=["controller.isolation=inline"])
    ring = daemon.attach()
    daemon.ctrlctl("load", "--shadow", "formula", "law={f: 5}")
    status = wait_for(lambda: (now := daemon.status()["shadow"])["answers"] > 20 and now)
    assert status["output"] == {"f": 5} and status["compute_us"]["worst"] > 0
    assert status["divergence"] == status["rms"] == status["largest"] == {"f": 3}
    assert os.sched_getparam(status["pid"]).sched_priority == 0
    samples = ring.read(5)
    assert (samples["f"] == 2).all() and numpy.isnan(samples["f.shadow"][0])
    assert (samples["f.shadow"][-1], samples["f.divergence"][-1]) == (5, 3)

    daemon.ctrlctl("dump", "-o", tmp_path / "run.mcap")
    ctrlctl("export", tmp_path / "run.mcap", "-o", tmp_path / "run.csv")
    run = read_csv(tmp_path / "run.csv")
    assert run["f.shadow"][-1] == 5 and run["shadow.compute_ns"][-1] > 0
    assert ctrlctl_json("replay", tmp_path / "run.mcap")["identical"]

    daemon.ctrlctl("promote")
    status = daemon.wait_for(input={"f": 5}, shadow=None)
    assert status["plugin"]["isolation"] == "inline"
    daemon.ask("rollback")
    daemon.wait_for(input={"f": 2})
    assert "no shadow" in daemon.ctrlctl("dismiss", status=1).stderr


def test_a_shadow_is_told_what_the_controller_is(start):
    law = "{f: 1 - 3*x - v + sin(9*t)}"
    daemon = start(sets=["controller.isolation=inline", f"controller.law={law}"])
    shadow(daemon, "formula", f"law={law}")
    status = wait_for(lambda: (now := daemon.status()["shadow"])["answers"] > 50 and now)
    assert status["largest"] == {"f": 0}
    shadow(daemon, "formula", "law={g: 1}", ok=False)
    assert daemon.status()["shadow"]["pid"] == status["pid"]


def test_a_failing_shadow_costs_only_itself(start, plugins):
    daemon = start(sets=["controller.isolation=inline"])
    ring = daemon.attach()
    for fault, word in [("segfault", "crashed"), ("nan", "not finite"), ("spin", "hung")]:
        daemon.set(x=0)
        shadow(daemon, plugins("faulty"), f"fault={fault}")
        pid = daemon.status()["shadow"]["pid"]
        daemon.set(x=7)
        assert word in wait_for(lambda: daemon.status()["shadow"].get("failure"))
        assert word in daemon.ask("promote", ok=False)["error"]
        daemon.ask("dismiss")
        wait_for(lambda: not os.path.exists(f"/proc/{pid}"))
        samples = ring.read()
        assert (samples["mode"] == ARMED).all() and (samples["f"] == 2).all()


def test_excitation_goes_on_and_off(start):
    daemon = start(sets=["controller.isolation=inline",
                         "excitation={signal: prbs, amplitude: 0.25}"])
    ring = daemon.attach()
    assert set(ring.read(100)["f"]) == {1.75, 2.25}
    daemon.ctrlctl("excite", "prbs", "amplitude=0.5", "hold=0.002")
    ring.read(1)
    assert set(ring.read(100)["f"]) == {1.5, 2.5}
    for words in (["chirp", "amplitude=1"], ["sine"], ["off", "seed=1"], ["noise", "amplitude=-1"]):
        daemon.ctrlctl("excite", *words, status=2)
    assert daemon.status()["excitation"]["amplitude"] == {"f": 0.5}
    daemon.ctrlctl("excite", "off")
    ring.read(1)
    assert set(ring.read(20)["f"]) == {2} and daemon.status()["excitation"] is None


def test_the_printed_rig_runs_from_another_folder(start, plugins, tmp_path):
    shutil.copy(plugins("faulty"), tmp_path / "mine.so")
    daemon = start(CART, sets=["dob={bandwidth: 10}"])
    daemon.ctrlctl("load", "./mine.so", "output=1", "timeout=60", cwd=tmp_path)
    daemon.tune("output=1.5", "dob.bandwidth=12.5")
    daemon.set(x="1/3")
    path = tmp_path / "elsewhere" / "tuned.yaml"
    path.parent.mkdir()
    daemon.ctrlctl("rig", "-o", path)
    rig = yaml.safe_load(daemon.ctrlctl("rig").stdout)
    assert rig == yaml.safe_load(path.read_text())
    assert rig["setpoint"] == {"x": 1 / 3} and rig["dob"] == {"bandwidth": 12.5}
    before = daemon.status()
    assert daemon.end() == 0
    after = start(path).status()
    for key in ("name", "controller", "settings", "setpoint"):
        assert after[key] == before[key]


@pytest.mark.parametrize("option", ["--flight-seconds=-1", "--flight-cap=", "--flight-memory=nan"])
def test_a_bad_flight_option_is_refused(start, option):
    daemon = start(options=[option], ready=False)
    assert daemon.process.wait(60) == 2 and option.split("=")[0] in daemon.log()
