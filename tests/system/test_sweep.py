"""ctrlctl sweep: its rows are those of `sim`, however the work is split."""
import csv
import io
import os
import pty
import subprocess

import pytest

from support import CTRLCTL, SOURCE, ctrlctl, ctrlctl_json, write_rig
from test_scenarios import DECAY

FILTERED = SOURCE / "tests" / "scenarios" / "reckless_swap.yaml"


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def rig(tmp_path):
    return write_rig(tmp_path, DECAY + "plant: {initial: {y: 1}}\n")


def test_rows_are_those_of_sim_however_they_are_split():
    keys = ["plant.parameters.m", "dob.bandwidth"]
    words = ["sweep", FILTERED, "--vary", keys[0] + "=0.9:1.1:3", "--vary", keys[1] + "=10,30",
             "--seeds", 2, "--duration", 1.5]
    whole = ctrlctl(*words, "--jobs", 1).stdout
    rows = rows_of(whole)
    assert [[row[key] for key in (*keys, "seed")] for row in rows] == [
        [m, bandwidth, seed] for m in ("0.9", "1", "1.1") for bandwidth in ("10", "30")
        for seed in "01"]
    assert len({row["cost"] for row in rows}) == 12
    assert ctrlctl(*words, "--jobs", 5).stdout == whole
    assert rows == sum((rows_of(ctrlctl(*words, "--shard", f"{i}/5").stdout)
                        for i in (1, 2, 3, 4, 0)), [])
    for row in rows[1::5]:
        summary = ctrlctl_json("sim", FILTERED, "--seed", row["seed"], "--duration", 1.5,
                               sets=[f"{key}={row[key]}" for key in keys], status=None)
        assert row["guarantee"] == summary["guarantee"]
        for key in ("passed", "violations", "override_share", "cost"):
            assert float(row[key]) == summary[key]
        assert float(row["final.x"]) == summary["final"]["x"]
        assert float(row["expect.left alone"]) == summary["expectations"][0]["value"]


def test_a_run_whose_controller_failed_does_not_pass():
    rows = rows_of(ctrlctl("sweep", SOURCE / "config" / "cartpole.yaml", "--duration", 0.1,
                           "--vary", "controller.law.force=sqrt(x),sqrt(-x)",
                           sets=["controller={plugin: formula, law: {force: 0}}"]).stdout)
    assert [(row["passed"], row["note"]) for row in rows] == [("0", "the controller failed"),
                                                              ("1", "")]


def test_a_key_that_the_tick_reads_is_not_shared(rig):
    rows = rows_of(ctrlctl("sweep", rig, "--vary", "plant.stale_ticks=1,5",
                           sets=["scenario.events=[{at: 1, stale: 3}]"]).stdout)
    assert [(row["passed"], row["note"]) for row in rows] == [("0", "a fault latched"), ("1", "")]


@pytest.mark.parametrize("values, expected", [
    ("-0.1:0.2:4", ["-0.1", "0", "0.1", "0.2"]), ("1:100:3:log", ["1", "10", "100"]),
    ("3:3:1", ["3"]), ("[1, pi/2]", ["1", "pi/2"]),
    ('"min(1, 2)",max(y, 0)', ['"min(1, 2)"', "max(y, 0)"])])
def test_values(rig, values, expected):
    rows = rows_of(ctrlctl("sweep", rig, "--vary", f"controller.law.u={values}").stdout)
    assert [(row["controller.law.u"], row["passed"]) for row in rows] == [
        (value, "1") for value in expected]


def test_a_bad_run_costs_only_its_row(rig, plugins, tmp_path):
    summary = ctrlctl_json("sweep", rig, "--vary", "controller.fault=abort,exit,spin,sleep,none",
                           "--vary", "controller.rate=33,50", "--timeout", 2, "--jobs", 4,
                           "-o", tmp_path / "runs.csv",
                           sets=[f"controller={{plugin: {plugins('faulty')}, at: trial}}"])
    rows = rows_of((tmp_path / "runs.csv").read_text())
    assert all("does not divide" in row["note"] and not row["cost"] for row in rows[::2])
    assert [row["note"].split(":")[0] for row in rows[1::2]] == [
        "crashed", "crashed", "hung", "hung", ""]
    assert [summary[key] for key in ("runs", "passed", "refused", "crashed")] == [10, 1, 5, 4]
    assert summary["best"]["controller.fault"] == "none"


@pytest.mark.parametrize("words, message", [
    (["--vary", "controller.lwa=1:2:3"], "law"),
    (["--vary", "plant.parameters.b=1:2:300"], "no parameter 'b'"),
    (["--vary", "model.parameters.b=1:2:3"], "no parameter 'b'"),
    (["--vary", "rat=1:2:3", "--shard", "1/9"], "rate"),
    (["--vary", "rate=1:2"], "not a range"),
    (["--vary", "rate=1:2:0"], "count"),
    (["--vary", "rate=0:2:3:log"], "zero"),
    (["--vary", "rate=1,,2"], "empty"),
    (["--vary", "rate=1,2", "--vary", "rate=3"], "once"),
    (["--vary", "rate=1:2:1001", "--seeds", 1000], "1000000"),
    (["--seeds", 2, "--shard", "3/2"], "I/N"),
    (["--vary", "rate=1,2", "--plot", "a.png", "--show", "cots"], "cost"),
    ([], "nothing varies"),
])
def test_a_bad_sweep_is_refused_and_writes_nothing(rig, tmp_path, words, message):
    output = tmp_path / "runs.csv"
    output.write_text("precious")
    assert message in ctrlctl("sweep", rig, "-o", output, *words, status=2).stderr
    assert output.read_text() == "precious"


@pytest.mark.parametrize("count", [1, 2])
def test_a_plot_names_its_keys(rig, tmp_path, count):
    keys = ["plant.parameters.a", "controller.law.u"][:count]
    ctrlctl("sweep", rig, "--vary", *(f"{key}=1:2:3" for key in keys), "--show", "final.y",
            "--plot", tmp_path / "plot.svg")
    assert all(word in (tmp_path / "plot.svg").read_text() for word in [*keys, "final.y"])


def test_progress_shows_only_on_a_terminal(rig):
    words = ["sweep", rig, "--seeds", "2", "--duration", "1"]
    assert ctrlctl(*words).stderr == ""
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal:
        subprocess.run([CTRLCTL, *words], stdout=subprocess.DEVNULL, stderr=theirs, timeout=100,
                       check=True)
        os.close(theirs)
        assert b"] 0%" in terminal.read(4096)
