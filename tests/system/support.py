"""What the end-to-end tests share: the built programs, and ways to run them."""
import json
import os
import pathlib
import subprocess

import numpy
import pytest
import yaml

SOURCE = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("CTRLD_BUILD", SOURCE / "build")).resolve()
CTRLCTL = BUILD / "tools" / "ctrlctl"
CARTPOLE = SOURCE / "config" / "cartpole.yaml"


def ctrlctl(*words, sets=(), status=0, cwd=None):
    """Runs ctrlctl and checks its exit status, unless `status` is None."""
    command = [str(word) for word in (CTRLCTL, *words)]
    for assignment in sets:
        command += ["--set", assignment]
    result = subprocess.run(command, capture_output=True, text=True, timeout=200, cwd=cwd)
    assert status in (None, result.returncode), (command, result.stdout, result.stderr)
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr, result.stderr
    return result


def ctrlctl_json(*words, **options):
    return json.loads(ctrlctl(*words, "--json", **options).stdout)


def write_rig(folder, rig, name="rig.yaml"):
    """Saves a rig, given as text or as a dictionary."""
    path = folder / name
    path.write_text(rig if isinstance(rig, str) else yaml.safe_dump(rig, sort_keys=False))
    return path


def read_csv(path):
    """The columns of a CSV file, by name."""
    with open(path) as stream:
        names = stream.readline().strip().split(",")
        return dict(zip(names, numpy.loadtxt(stream, delimiter=",", ndmin=2).T))


def simulate(rig, folder, duration, *sets, seed=0, status=0):
    """Runs `ctrlctl sim`, and returns its summary and its columns."""
    path = folder / "run.csv"
    summary = ctrlctl_json("sim", rig, "--duration", duration, "--seed", seed, "-o", path,
                           sets=sets, status=status)
    return summary, read_csv(path)


def build_plugin(source, output, *flags):
    """Compiles a plugin as a user would, against the public header alone."""
    compiler = "c++" if str(source).endswith(".cpp") else "cc"
    subprocess.run([compiler, "-shared", "-fPIC", "-O1", "-Wall", "-Wextra", "-Werror",
                    "-I", SOURCE / "plugins" / "include", *flags, source, "-o", output, "-lm"],
                   check=True)
    return output


def outside_data(name):
    """A file of measured data, which is not part of the project."""
    if "CTRLD_DATA" not in os.environ:
        pytest.skip("CTRLD_DATA does not name a folder of measured data")
    return pathlib.Path(os.environ["CTRLD_DATA"]) / name
