"""ctrlctl top, as a terminal shows it."""
import shlex
import shutil
import signal
import subprocess

import pytest

from running import CART, LIFETIME, PATIENCE, wait_for
from support import CTRLCTL

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")


class Terminal:
    """Runs top in a tmux server of its own, and then says how it left the terminal."""

    def __init__(self, daemon, *words, locale="C.UTF-8"):
        self.socket = daemon.path.with_name("tmux")
        command = shlex.join(map(str, [CTRLCTL, "top", "--socket", daemon.path, *words]))
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c",
                  f"trap : INT; before=$(stty -g); "
                  f"LC_ALL={locale} timeout --foreground {LIFETIME} {command}; echo status $?; "
                  f'[ "$before" = "$(stty -g)" ] && echo sane; sleep {PATIENCE}')

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.tmux("kill-server")

    def tmux(self, *words):
        return subprocess.run(["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words],
                              check=True, capture_output=True, timeout=PATIENCE).stdout.decode()

    def shows(self, *texts):
        def match():
            screen = self.tmux("capture-pane", "-p")
            return screen if all(text in screen for text in texts) else None
        return wait_for(match)


def test_it_follows_a_loop_through_a_fault_and_a_restart(start):
    daemon = start(sets=["controller.law.f=2 + 75*max(0, sign(0.0005 - abs(t - 0.1)))"])
    spiked = 77 in daemon.attach().read(120)["f"]  # unless that tick was missed
    with Terminal(daemon, "--window", 60) as terminal:
        screen = terminal.shows("cart", "mode armed", "controller formula", "guarantee off",
                                " m/s", "latency", "q quit")
        assert ("77┐" in screen) == spiked
        daemon.ask("stop")
        terminal.shows("mode fault", "cause: " + daemon.status()["cause"])
        daemon.end(signal.SIGKILL)
        terminal.shows("waiting for the daemon", "mode fault", " m/s")
        start(path=daemon.path)
        assert "waiting" not in terminal.shows("mode armed", "q quit")
        terminal.tmux("send-keys", "q")
        assert "cart" not in terminal.shows("status 0", "sane")


def test_keys_sizes_and_a_plain_locale(start, tmp_path):
    (tmp_path / "other.yaml").write_text(CART.read_text().replace("name: cart", "name: other"))
    daemon = start(CART, tmp_path / "other.yaml")
    with Terminal(daemon, "--loop", "other", locale="C") as terminal:
        assert terminal.shows("other (2 of 2)", "-10 s").isascii()
        terminal.tmux("send-keys", "Tab", "+")
        terminal.shows("cart (1 of 2)", "-5 s")
        terminal.tmux("resize-window", "-x", "20", "-y", "4")
        terminal.shows("top needs")
        terminal.tmux("resize-window", "-x", "100", "-y", "12")
        terminal.shows("1-2 of 4")
        terminal.tmux("send-keys", "NPage", "Down")
        terminal.shows("3-4 of 4", "\n f ")
        terminal.tmux("send-keys", "C-c")
        terminal.shows("status 0", "sane")


def test_bad_usage(start):
    daemon = start()
    assert "needs a terminal" in daemon.ctrlctl("top", status=2).stderr
    with Terminal(daemon, "y") as terminal:
        terminal.shows("unknown signal 'y'", "status 2", "sane")
