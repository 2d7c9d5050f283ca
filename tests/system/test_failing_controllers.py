"""Whatever a controller does, the loop goes on. tests/plugins/faulty.c fails when x is set to 7."""
import os
import signal

import numpy
import pytest
from running import (ARMED, CART, FALLBACK, FAULT, PLUGINS, both_isolations, is_gone, wait_for)
from support import build_plugin

DEATHS = {"segfault": "SIGSEGV", "overflow": "SIGSEGV", "abort": "SIGABRT", "kill": "SIGKILL",
          "exit": "exited with status 0"}
HANGS = ["spin", "sleep"]
ANSWERS = {"error": "returned an error", "nan": "NaN or infinity for 'f'",
           "infinity": "NaN or infinity for 'f'"}
WITHOUT_CORES = ["prlimit", "--core=0"]


def provoke(daemon, plugins, fault, **settings):
    """Returns the samples from the tick of the fault on."""
    daemon.load(plugins("faulty"), fault=fault, **settings)
    daemon.wait_for(input={"f": 1})
    ring = daemon.attach()
    tick = daemon.set(x=7)["tick"]
    wait_for(lambda: daemon.status()["mode"] != "armed")
    samples = ring.read(5)
    return samples[samples["tick"] >= tick]


def assert_taken_over(samples):
    """Returns the ticks that it took."""
    ticks = numpy.argmax(samples["mode"] != ARMED)
    assert (samples["f"][:ticks] == 1).all()
    assert (samples["mode"][ticks:] == FALLBACK).all() and (samples["f"][ticks:] == -3).all()
    return ticks


@both_isolations
def test_a_load_that_fails_changes_nothing(start, plugins, tmp_path, isolation):
    daemon = start(sets=[f"controller.isolation={isolation}"], prefix=WITHOUT_CORES)
    ring = daemon.attach()
    before = daemon.wait_for(input={"f": 2})
    ring.read()
    faulty = plugins("faulty")
    for at, stage in (("create", "in create()"), ("trial", "in a trial step")):
        for fault, fate in DEATHS.items():
            reply = daemon.load(faulty, fault=fault, at=at, ok=False)
            assert stage in reply["error"] and not reply["bad_input"]
            assert fate in reply["error"] or "Sanitizer" in daemon.log()
        ring.read()
    for fault in ANSWERS:
        assert "trial step" in daemon.load(faulty, fault=fault, at="trial", ok=False)["error"]

    old = build_plugin(PLUGINS / "faulty.c", tmp_path / "old.so", "-DABI=0")
    for plugin, settings, words in (
            (faulty, {"fault": "error", "at": "create"}, "told to fail"), (old, {}, "ABI 0"),
            (faulty, {"state": "y"}, "'y'"), (faulty, {"falt": "none"}, "'fault'"),
            (faulty, {"output": ".nan"}, "output"), (faulty, {"rate": 300}, "300"),
            ("sim", {}, "is a plant"), ("lqq", {}, "lqr"), (CART, {}, "shared object")):
        reply = daemon.load(plugin, ok=False, **settings)
        assert reply["bad_input"] and words in reply["error"]
    samples = ring.read()
    assert (samples["mode"] == ARMED).all() and (samples["f"] == 2).all()
    assert daemon.status()["plugin"] == before["plugin"]
    daemon.ask("rollback", ok=False)


@both_isolations
def test_a_load_has_a_time_limit(start, plugins, isolation):
    daemon = start(sets=[f"controller.isolation={isolation}"], options=["--load-timeout", 1])
    fault, at = {"worker": ("spin", "trial"), "inline": ("sleep", "create")}[isolation]
    assert "after 1 s" in daemon.load(plugins("faulty"), fault=fault, at=at, ok=False)["error"]
    assert daemon.wait_for(input={"f": 2})["mode"] == "armed"


def test_the_rehearsal_starts_from_the_live_situation(start, plugins):
    daemon = start()
    daemon.set(x=7)
    assert "trial step" in daemon.load(plugins("faulty"), fault="nan", ok=False)["error"]


@pytest.mark.parametrize("fault", ANSWERS)
@both_isolations
def test_a_bad_answer_hands_over_in_the_tick_that_gets_it(start, plugins, isolation, fault):
    daemon = start(sets=[f"controller.isolation={isolation}"])
    ticks = assert_taken_over(provoke(daemon, plugins, fault, timeout=60))
    status = daemon.status()
    assert ticks == 0 or status["late"] > 0
    assert ANSWERS[fault] in status["cause"]
    daemon.set(x=0)
    daemon.ask("arm")
    assert daemon.wait_for(input={"f": 1})["plugin"] == status["plugin"]


@pytest.mark.parametrize("fault", DEATHS)
def test_a_crash_hands_over_and_arming_restarts_the_controller(start, plugins, fault):
    daemon = start(prefix=WITHOUT_CORES)
    ticks = assert_taken_over(provoke(daemon, plugins, fault, timeout=60))
    assert ticks == 0 or daemon.status()["late"] > 0
    assert daemon.status()["cause"] == "the controller crashed"
    wait_for(lambda: DEATHS[fault] in daemon.log())
    assert "trial step" in daemon.ask("arm", ok=False)["error"]
    daemon.set(x=0)
    daemon.ask("arm")
    assert daemon.wait_for(input={"f": 1})["cause"] is None


@pytest.mark.parametrize("fault", HANGS)
def test_a_hang_hands_over_after_the_timeout_and_the_worker_is_killed(start, plugins, fault):
    daemon = start()
    samples = provoke(daemon, plugins, fault, timeout=0.2)
    ticks = assert_taken_over(samples)
    assert ticks == 200 or ticks > 200 and daemon.status()["late"] > 1
    assert daemon.status()["cause"] == "the controller hung"
    wait_for(lambda: "SIGKILL" in daemon.log())
    daemon.set(x=0)
    daemon.ask("arm")
    daemon.wait_for(input={"f": 1})


def test_a_worker_that_overwrites_its_page_is_given_up(start, plugins):
    daemon = start()
    assert_taken_over(provoke(daemon, plugins, "underrun", timeout=60))
    daemon.set(x=0)
    daemon.ask("arm")
    daemon.wait_for(mode="armed", input={"f": 1})


def test_a_worker_killed_while_idle_is_noticed(start):
    daemon = start(sets=["controller.rate=0.1"])
    os.kill(daemon.status()["plugin"]["pid"], signal.SIGKILL)
    assert daemon.wait_for(mode="fallback")["cause"] == "the controller crashed"
    daemon.load("formula", law="{f: 4}", timeout=60)
    daemon.wait_for(mode="armed", input={"f": 4}, cause=None)


def test_a_late_answer_is_collected_and_the_last_one_held(start, plugins):
    daemon = start()
    daemon.load(plugins("faulty"), fault="dawdle", output=1, timeout=60)
    daemon.set(x=7)
    daemon.tune("output=6")
    status = daemon.wait_for(input={"f": 6})
    assert status["mode"] == "armed" and status["late"] > 0
    assert set(daemon.attach().read()["f"]) <= {0, 2, 1, 6}


@pytest.mark.parametrize("stop, fault, final", [("zero", "segfault", 0), ("hold", "spin", 1),
                                                ("ramp", "nan", 0), ("-2", "error", -2)])
def test_with_no_fallback_the_stop_action_runs_and_the_cause_latches(start, plugins, stop, fault,
                                                                     final):
    daemon = start(sets=["fallback=", f"model.inputs.f={{slew: 100, stop: {stop}}}"],
                   prefix=WITHOUT_CORES)
    samples = provoke(daemon, plugins, fault, timeout=0.2 if fault == "spin" else 60)
    cause = daemon.wait_for(input={"f": final})["cause"]
    first = numpy.argmax(samples["mode"] == FAULT)
    ramped = max(0, 1 - 0.1 * (1 + samples["missed"][first]))
    assert samples["f"][first] == pytest.approx(ramped if stop == "ramp" else final)
    daemon.ask("stop")
    assert "the controller" in cause and daemon.status()["cause"] == cause

    daemon.set(x=0)
    daemon.ask("arm", ok=False)
    daemon.ask("reset")
    daemon.ask("arm")
    daemon.wait_for(mode="armed", input={"f": 1})


def test_a_spinning_worker_starves_neither_the_machine_nor_another_loop(start, plugins, tmp_path):
    other = tmp_path / "other.yaml"
    other.write_text(CART.read_text().replace("name: cart", "name: other"))
    daemon = start(CART, other, prefix=["taskset", "-c", max(os.sched_getaffinity(0))])
    daemon.require_realtime()
    daemon.ask("load", loop="other", plugin=str(plugins("probe")),
               settings=["show=clock", "gain=0.1", "timeout=60"])
    daemon.ask("load", loop="cart", plugin=str(plugins("faulty")),
               settings=["fault=spin", "timeout=60"])
    spinner = daemon.status()["plugin"]["pid"]
    ring = daemon.attach(loop="other")
    ring.read()
    daemon.ask("set", loop="cart", values=["x=7"])
    wait_for(lambda: os.sched_getparam(spinner).sched_priority == 0)

    held = numpy.diff(ring.read(50)["f"]) == 0
    assert numpy.convolve(held, numpy.ones(10), "valid").max() < 10
    daemon.ask("load", loop="cart", plugin="formula", settings=["law={f: 0}"])
    wait_for(lambda: is_gone(spinner))
