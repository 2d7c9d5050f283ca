"""Reads a live loop from Python for a minute, and fails if a sample is lost.

Usage: python_reader.py CTRLD RIG [SECONDS]
"""
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ctrld


def measure(rig: ctrld.Client, seconds: float) -> bool:
    count = lost = gaps = 0
    last = rig.latest()["tick"]
    began, used = time.monotonic(), time.process_time()
    while time.monotonic() - began < seconds:
        time.sleep(0.05)
        samples = rig.read(1)
        count += samples.count
        lost += samples.lost
        gaps += samples["tick"][-1] - last - samples.count - int(samples["missed"].sum())
        last = samples["tick"][-1]
    print(f"{samples.table.shape[1]} signals at {rig.rate:g} Hz for {seconds:g} s: {count} samples,"
          f" {lost} lost, {gaps} ticks unaccounted for,"
          f" {100 * (time.process_time() - used) / seconds:.1f}% of a core")
    return bool(lost == gaps == 0)


def main(program: str, rig: str, seconds: str = "60") -> int:
    with tempfile.TemporaryDirectory(prefix="ctrld") as folder:
        socket = Path(folder) / "socket"
        limit = ["timeout", "--kill-after=5", str(float(seconds) + 30)]
        with subprocess.Popen([*limit, program, "--socket", socket, "--flight-dir", folder,
                               rig]) as daemon:
            try:
                while not socket.exists() and daemon.poll() is None:
                    time.sleep(0.1)
                with ctrld.Client(socket) as client:
                    return 0 if measure(client, float(seconds)) else 1
            finally:
                daemon.terminate()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
