"""The demo: drives the real daemon through ctrlctl, and checks that each thing happens.

Usage: tour.py BUILD_FOLDER
"""
import json
import math
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Loop = dict[str, Any]
Condition = Callable[[Loop, Loop], bool]

CONFIG = Path(__file__).resolve().parents[2] / "config"
POLL = 0.05  # s
ROW = 0.5  # s between lines of output
GAUGE = 17  # characters


class Failure(Exception):
    """Something that the demo promises did not happen."""


def gauge(value: float, limit: float) -> str:
    position = round((max(-1.0, min(1.0, value / limit)) + 1) / 2 * (GAUGE - 1))
    return "|" + "." * position + "O" + "." * (GAUGE - 1 - position) + "|"


def driver(loop: Loop, earlier: Loop) -> str:
    if loop["mode"] != "armed":
        return str(loop["mode"]).upper()
    return str(loop["controller"]) + ("*" if loop["overrides"] > earlier["overrides"] else "")


def upright(pendulum: Loop, tolerance: float) -> bool:
    return bool(abs(abs(pendulum["state"]["theta"]) - math.pi) < tolerance)


def balanced(cart: Loop, position: float) -> bool:
    return bool(abs(cart["state"]["x"] - position) < 0.3 and abs(cart["state"]["theta"]) < 0.08)


class Tour:
    def __init__(self, build: Path, folder: Path) -> None:
        self.build = build
        self.folder = folder
        self.socket = folder / "socket"
        self.shown: list[Loop] = []
        self.next_row = 0.0

    def command(self, line: str) -> list[str]:
        return [str(self.build / "tools" / "ctrlctl"), *shlex.split(line), "--socket",
                str(self.socket)]

    def ctrlctl(self, line: str, show: bool = True) -> str:
        if show:
            print(f"   $ ctrlctl {line}")
        result = subprocess.run(self.command(line), cwd=self.folder, capture_output=True, text=True,
                                timeout=30)
        if result.returncode != 0:
            raise Failure(result.stderr.strip())
        return result.stdout

    def look(self) -> list[Loop]:
        loops: list[Loop] = json.loads(self.ctrlctl("status --json", show=False))["loops"]
        pendulum, cart = loops
        now = (cart["ticks"] + cart["missed"]) / cart["rate"]
        if now >= self.next_row:
            before = self.shown or loops
            angle, position = pendulum["state"]["theta"], cart["state"]["x"]
            print(f"{now:6.1f} s  {gauge(angle, 4)} {angle:+.2f} {driver(pendulum, before[0]):9}"
                  f"{gauge(position, 2.4)} {position:+.2f} {driver(cart, before[1])}")
            self.shown, self.next_row = loops, now + ROW
        for loop in loops:
            if loop["violations"] or loop["mode"] not in ("armed", "fallback"):
                raise Failure(f"{loop['name']} is {loop['mode']} with {loop['violations']} "
                              f"violations: {loop['cause'] or loop['alarm']}")
        return loops

    def expect(self, claim: str, condition: Condition, within: float, lasting: float = 0) -> None:
        """Watches until the condition has held for `lasting` seconds."""
        deadline = time.monotonic() + within
        since = math.inf
        while (now := time.monotonic()) < deadline:
            since = min(since, now) if condition(*self.look()) else math.inf
            if now - since >= lasting:
                print(f"   ok: {claim}")
                return
            time.sleep(POLL)
        raise Failure(f"not within {within:g} s: {claim}")

    def train(self) -> None:
        print("1. Train a Q table on the pendulum's model")
        for name in ("pendulum.yaml", "cartpole.yaml"):
            shutil.copy(CONFIG / name, self.folder)
        self.ctrlctl("train q pendulum.yaml -o pendulum.safetensors")
        print(f"   ok: {(self.folder / 'pendulum.safetensors').stat().st_size // 1000} kB")

    def wait_for(self, daemon: "subprocess.Popen[bytes]") -> None:
        for _ in range(400):
            if daemon.poll() is not None:
                break
            if self.socket.exists():
                loop = json.loads(self.ctrlctl("status --json", show=False))["loops"][0]
                print("   " + ("SCHED_FIFO, memory locked" if loop["realtime"] else
                               "No real-time rights here, which a simulated plant can do without"))
                return
            time.sleep(POLL)
        raise Failure("the daemon did not start")

    def swing_up(self) -> None:
        print(f"\n{'':10}{'pendulum, rad (pi is up)':35}cart, m  (* the filter is acting)")
        self.expect("the pendulum swings up and holds; the cart brings its pole home",
                    lambda pendulum, cart: upright(pendulum, 0.3) and balanced(cart, 0)
                    and pendulum["guarantee"] == cart["guarantee"] == "invariant", 14, 2)

    def swap(self) -> None:
        print("\n3. Swap both controllers in mid-balance")
        self.ctrlctl("--loop pendulum load lqr rate=50 'Q={theta: 100, omega: 4}'")
        self.ctrlctl("--loop cartpole load pid rate=100 'loops={x: {kp: -3, kd: -5}, "
                     "theta: {kp: -50, kd: -12}}'")
        self.ctrlctl("--loop cartpole set x=0.8")
        self.expect("the pendulum stays up under lqr; pid takes the cart to 0.8 m",
                    lambda pendulum, cart: upright(pendulum, 0.1) and balanced(cart, 0.8)
                    and (pendulum["controller"], cart["controller"]) == ("lqr", "pid"), 7, 1)

    def be_reckless(self) -> None:
        print("\n4. Load reckless controllers: full force, all the time")
        before = self.look()
        self.ctrlctl("--loop pendulum load formula rate=50 'law={torque: 12*sign(omega)}'")
        self.ctrlctl("--loop cartpole load formula rate=50 'law={force: -10}'")
        self.expect("the filter holds the cart just short of the track's end, pole up",
                    lambda pendulum, cart: bool(pendulum["overrides"] > before[0]["overrides"]
                                                and abs(cart["state"]["x"]) > 2), 9, 1.5)

    def crash(self) -> None:
        print("\n5. Load a plugin that segfaults")
        shutil.copy(self.build / "tools" / "tour" / "segfault.so", self.folder)
        self.ctrlctl("--loop cartpole load ./segfault.so")
        self.expect("its worker dies; the fallback brings the cart home",
                    lambda _, cart: cart["mode"] == "fallback" and balanced(cart, 0)
                    and "crashed" in (cart["cause"] or ""), 8, 0.5)

    def learn(self) -> None:
        print("\n6. Fit a model to 300 samples of the cart, and control with it")
        self.ctrlctl("sim cartpole.yaml --duration 6 -o log.csv "
                     "--set 'excitation={signal: prbs, amplitude: 3, hold: 0.04}'")
        self.ctrlctl("fit log.csv --states x,v,theta,omega --inputs force --period 0.02 "
                     "--delays 1 --basis linear --steps 5 -o cart.safetensors")
        self.ctrlctl("--loop cartpole load koopman model=cart.safetensors")
        self.ctrlctl("--loop cartpole set x=0.8")
        self.expect("koopman takes the cart to 0.8 m",
                    lambda _, cart: balanced(cart, 0.8) and cart["mode"] == "armed"
                    and cart["controller"] == "koopman", 6, 0.5)

    def perform(self) -> None:
        """Steps 2 to 6, with the cart's every tick kept."""
        with open(self.folder / "cart.csv", "wb") as table:
            watch = subprocess.Popen(self.command("--loop cartpole watch --csv"), stdout=table)
        try:
            self.swing_up()
            self.swap()
            self.be_reckless()
            self.crash()
            self.learn()
        finally:
            watch.terminate()
            watch.wait()

    def plot(self) -> None:
        print("\n7. Plot what the cart did")
        self.ctrlctl("plot cart.csv --rig cartpole.yaml -o demo.png")
        print(f"   ok: the plot is {shutil.copy(self.folder / 'demo.png', self.build)}")

    def run(self) -> None:
        self.train()
        print("\n2. Run two rigs at 1 kHz, each under the DOB and the safety filter.\n"
              "   Both plants differ from their models, and both are being pushed.\n"
              "   $ ctrld pendulum.yaml cartpole.yaml")
        with open(self.folder / "log", "wb") as log:
            daemon = subprocess.Popen([self.build / "daemon" / "ctrld", "--socket", self.socket,
                                       "--flight-dir", self.folder,
                                       "pendulum.yaml", "cartpole.yaml"], cwd=self.folder,
                                      stderr=log)
        try:
            self.wait_for(daemon)
            self.perform()
            print()
            for loop in self.look():
                print(f"{loop['name']}: {loop['ticks']} ticks, {loop['missed']} missed, "
                      f"{loop['overrides']} overridden, {loop['violations']} violations")
        finally:
            daemon.terminate()
            status = daemon.wait()
        if status != 0:
            raise Failure(f"the daemon ended with status {status}")
        self.plot()


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="ctrld-demo-") as folder:
        try:
            Tour(Path(sys.argv[1]).resolve(), Path(folder)).run()
        except Failure as failure:
            log = Path(folder) / "log"
            print(f"\nThe demo failed: {failure}", file=sys.stderr)
            if log.exists():
                print(f"The daemon's log:\n{log.read_text()}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 1
    print("All of it happened. docs/tutorial.md shows how to describe a rig of your own.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
