"""Times ctrlctl plot on a minute and on an hour of a rig, and reports its peak memory.

Usage: plot.py CTRLCTL RIG
"""
import os
import subprocess
import sys
import tempfile
import time


def measure(program: str, run: str, *words: str) -> str:
    """The memory is the larger of ctrlctl's and gnuplot's."""
    began = time.monotonic()
    pid = os.posix_spawn(program, [program, "plot", run, *words, "-o", f"{run}.png"], os.environ)
    _, status, usage = os.wait4(pid, 0)
    if status != 0:
        sys.exit("plot failed")
    return (f"{time.monotonic() - began:.2f} s, {usage.ru_utime + usage.ru_stime:.2f} s of CPU, "
            f"{usage.ru_maxrss / 1024:.0f} MiB")


def main(program: str, rig: str) -> None:
    with tempfile.TemporaryDirectory(prefix="ctrld") as folder:
        for seconds in (60, 3600):
            run = f"{folder}/run.mcap"
            subprocess.run([program, "sim", rig, "--set", "safety.filter=off", "--duration",
                            str(seconds), "-o", run], check=True, stdout=subprocess.DEVNULL)
            print(f"{seconds} s, signals: {measure(program, run)}")
            print(f"{seconds} s, path: {measure(program, run, '--path', 'x,v')}")


if __name__ == "__main__":
    main(*sys.argv[1:])
