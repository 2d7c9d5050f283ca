"""Records a live loop for a minute, and fails if a sample is lost or the file does not replay.

Usage: record.py CTRLD CTRLCTL RIG [SECONDS]
"""
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def measure(ctrlctl: str, socket: Path, seconds: str) -> bool:
    def ask(*words: str | Path) -> Any:
        return json.loads(subprocess.run([ctrlctl, *words, "--json"], stdout=subprocess.PIPE,
                                         timeout=float(seconds) + 60).stdout)

    path = socket.with_name("run.mcap")
    totals = ask("record", path, "--duration", seconds, "--socket", socket)
    loop = ask("status", "--socket", socket)["loops"][0]
    replay = ask("replay", path)
    print(f"{loop['rate']:g} Hz for {seconds} s: {totals['samples']} samples,"
          f" {totals['lost']} lost, {loop['missed']} ticks missed,"
          f" {path.stat().st_size / 1e6:.0f} MB, replay identical: {replay['identical']};"
          f" publishing a tick takes {loop['stages_us']['publish']['p50']:.2f} us (median)")
    return bool(totals["lost"] == 0 and replay["identical"])


def main(ctrld: str, ctrlctl: str, rig: str, seconds: str = "60") -> int:
    with tempfile.TemporaryDirectory(prefix="ctrld") as folder:
        socket = Path(folder) / "socket"
        command = ["timeout", "--kill-after=5", str(float(seconds) + 90), ctrld, rig,
                   "--socket", str(socket), "--flight-dir", folder]
        with subprocess.Popen(command) as daemon:
            try:
                while not socket.exists() and daemon.poll() is None:
                    time.sleep(0.1)
                return 0 if measure(ctrlctl, socket, seconds) else 1
            finally:
                daemon.terminate()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
