"""Times ctrlctl fit on a million samples with 100 terms, beside NumPy's least squares.

Usage: fit.py CTRLCTL
"""
import json
import os
import pathlib
import subprocess
import sys
import tempfile

COUNTS = (250_000, 1_000_000)
STATES = "abcd"
MOST_GROWTH = 1.1  # of the memory, from the shorter log to the longer
TERMS = [f"tanh({1 + k // 16}*{STATES[k % 4]} + {k // 4 % 4 - 1.5})" for k in range(100)]
CASES: dict[str, list[str]] = {
    "no options": [],
    "100 terms, lifted at each step": ["--form", "nonlinear", "--delays", "1",
                                       "--basis", ",".join(TERMS)],
    "100 terms, form chosen": ["--delays", "1", "--basis", ",".join(TERMS)],
}

# In a process of its own: a child's peak memory is never less than its parent's.
PEER = """
import sys, time, numpy, scipy.signal
path, count = sys.argv[1], int(sys.argv[2])
random = numpy.random.default_rng(0)
u = random.uniform(-2, 2, (2, count))
pushes = [u[0], u[1], u[0] - u[1], u[0] + u[1]] + random.normal(0, 0.05, (4, count))
states = [scipy.signal.lfilter([0, 0.3], [1, -pole], push)
          for pole, push in zip((0.9, 0.8, 0.7, 0.95), pushes)]
numpy.savetxt(path, numpy.column_stack([0.001 * numpy.arange(count), *states, *u]), fmt="%.9g",
              delimiter=",", header="t,a,b,c,d,u,w", comments="")
start = time.process_time()
table = numpy.loadtxt(path, delimiter=",", skiprows=1)
names = dict(zip("abcd", table[:-1, 1:5].T), tanh=numpy.tanh)
rows = numpy.column_stack([table[:-1, 1:], *(eval(term, names) for term in sys.argv[3:])])
numpy.linalg.lstsq(rows, table[1:, 1:5], rcond=None)
print(time.process_time() - start)
"""


def run(command: list[str]) -> tuple[str, float, float]:
    """The output, the processor's seconds and the peak memory in MiB."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> int:
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    peaks = []
    print(f"{'samples':>9} {'method':<34} {'seconds':>8} {'MiB':>6} {'of NumPy':>9}")
    with tempfile.TemporaryDirectory() as folder:
        log = str(pathlib.Path(folder) / "log.csv")
        fit = [sys.argv[1], "fit", log, "--states", ",".join(STATES), "--inputs", "u,w", "--json"]
        for count in COUNTS:
            output, _, memory = run([sys.executable, "-c", PEER, log, str(count), *TERMS])
            peer = float(output)
            print(f"{count:9} {'NumPy, one solution':<34} {peer:8.2f} {memory:6.0f}")
            for label, options in CASES.items():
                output, seconds, memory = run(fit + options)
                assert json.loads(output)["samples"] == count
                print(f"{count:9} {label:<34} {seconds:8.2f} {memory:6.0f} {seconds / peer:9.2f}")
            peaks.append(memory)
    return int(peaks[-1] > MOST_GROWTH * peaks[0])


if __name__ == "__main__":
    sys.exit(main())
