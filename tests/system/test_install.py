"""An installed ctrld needs neither its build folder nor any environment."""
import json
import subprocess

import pytest

from support import CARTPOLE, SOURCE


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed, and then moved."""
    folder = tmp_path_factory.mktemp("install")
    run("meson", "setup", folder / "build", SOURCE, f"--prefix={folder / 'first'}",
        "-Dtests=disabled", "--buildtype=plain")
    run("meson", "install", "-C", folder / "build")
    run("rm", "-r", folder / "build")
    return (folder / "first").rename(folder / "moved")


def test_the_programs_find_their_plugins(prefix, tmp_path):
    (tmp_path / "link").symlink_to(prefix / "bin" / "ctrlctl")
    summary = json.loads(run(tmp_path / "link", "sim", CARTPOLE, "--duration", "0.1", "--json",
                             env={}, cwd="/"))
    assert (summary["ticks"], summary["mode"]) == (100, "armed")


def test_a_plugin_builds_on_the_installed_header(prefix, tmp_path):
    run("cc", "-shared", "-fPIC", "-O2", "-I", prefix / "include",
        SOURCE / "plugins" / "template" / "template.c", "-o", tmp_path / "mine.so", "-lm")
    report = json.loads(run(prefix / "bin" / "ctrlctl", "check", CARTPOLE, "--json", "--set",
                            "controller={plugin: ./mine.so, state: theta}", env={}, cwd=tmp_path))
    assert report["controller"]["plugin"] == "template"


@pytest.mark.parametrize("compiler", [["cc", "-std=c11", "-xc"], ["c++", "-std=c++11", "-xc++"]])
def test_each_public_header_compiles_alone(prefix, compiler):
    headers = sorted((prefix / "include" / "ctrld").iterdir())
    assert {"plugin.h", "client.h"} <= {header.name for header in headers}
    for header in headers:
        run(*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", header)
