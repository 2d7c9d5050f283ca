"""An installed ctrld needs neither its build folder nor any environment.

The tests are of `meson install`, or of the unpacked package that CTRLD_DEB names."""
import json
import os
import pathlib
import re
import shlex
import shutil
import subprocess
import tempfile

import pytest
import yaml

from running import wait_for
from support import SOURCE

DEB = os.environ.get("CTRLD_DEB")


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=200,
                          **options).stdout


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    if DEB:
        run("dpkg-deb", "--extract", DEB, folder)
        return folder / "usr"
    run("meson", "setup", folder / "build", SOURCE, f"--prefix={folder / 'the prefix'}",
        "-Dtests=disabled", "--buildtype=plain")
    run("meson", "install", "-C", folder / "build")
    run("rm", "-r", folder / "build")
    return folder / "the prefix"


@pytest.fixture(scope="module")
def examples(prefix):
    return prefix / "share" / "ctrld" / "examples"


@pytest.fixture(scope="module")
def flags(prefix):
    """What pkg-config says to compile and to link with."""
    package = next(prefix.glob("lib/**/ctrld.pc"))
    unpacked = [f"--define-variable=prefix={prefix}"] if DEB else []
    words = shlex.split(run("pkg-config", *unpacked, "--cflags", "--libs", "ctrld",
                            env={"PKG_CONFIG_LIBDIR": package.parent, "PATH": os.defpath}))
    return words + ([f"-Wl,-rpath,{package.parents[1]}"] if DEB else [])


@pytest.fixture(scope="module")
def environment(prefix, examples):
    """Leads to the installed daemon, which runs an installed example."""
    with tempfile.TemporaryDirectory() as folder:
        socket = pathlib.Path(folder) / "socket"
        daemon = subprocess.Popen(["timeout", "--kill-after=5", "100", prefix / "bin" / "ctrld",
                                   "--socket", socket, examples / "cartpole.yaml"], env={}, cwd="/")
        try:
            wait_for(socket.exists)
            yield {"CTRLD_SOCKET": socket}
        finally:
            daemon.terminate()
            assert daemon.wait(60) == 0


def loop_status(prefix, environment):
    reply = run(prefix / "bin" / "ctrlctl", "status", "--json", env=environment)
    return json.loads(reply)["loops"][0]


def test_the_programs_find_their_plugins_when_moved(prefix, tmp_path):
    moved = prefix.rename(prefix.with_name("moved"))
    try:
        (tmp_path / "link").symlink_to(moved / "bin" / "ctrlctl")
        summary = json.loads(run(tmp_path / "link", "sim", SOURCE / "config" / "cartpole.yaml",
                                 "--duration", "0.1", "--json", env={}, cwd="/"))
    finally:
        moved.rename(prefix)
    assert (summary["ticks"], summary["mode"]) == (100, "armed")


def test_each_simulated_example_runs(prefix, examples):
    ran = set()
    for path in examples.rglob("*.yaml"):
        rig = yaml.safe_load(path.read_text())
        if "controller" in rig and rig.get("plant", {}).get("plugin", "sim") == "sim":
            summary = json.loads(run(prefix / "bin" / "ctrlctl", "sim", path, "--duration", "0.2",
                                     "--json", env={}, cwd="/"))
            assert (summary["mode"], summary["violations"]) == ("armed", 0), path
            ran.add(path.stem)
    assert {"cartpole", "pendulum"} <= ran


def test_a_client_builds_through_pkg_config(prefix, flags, environment, tmp_path):
    source = re.search("```c\n(.*?)```", (SOURCE / "docs" / "clients.md").read_text(), re.DOTALL)
    (tmp_path / "ramp.c").write_text(source[1])
    run("cc", "-Wall", "-Werror", "ramp.c", *flags, "-o", "ramp", cwd=tmp_path)
    assert len(run(tmp_path / "ramp", env=environment).splitlines()) == 100
    wait_for(lambda: loop_status(prefix, environment)["setpoint"]["x"] == pytest.approx(0.1))


def test_the_python_client_finds_its_library(prefix, environment):
    script = "import ctrld; print(len(ctrld.Client().record(0.01)['x']) > 0)"
    packages = prefix / "lib" / "python3" / "dist-packages"
    assert run("/usr/bin/python3", "-c", script, env={**environment, "PYTHONPATH": packages},
               cwd="/") == "True\n"


def test_a_plugin_builds_through_pkg_config(prefix, flags, environment, tmp_path):
    run("cc", "-shared", "-fPIC", "-O2", SOURCE / "plugins" / "template" / "template.c", *flags,
        "-o", tmp_path / "mine.so", "-lm")
    run(prefix / "bin" / "ctrlctl", "load", "./mine.so", "state=theta", env=environment,
        cwd=tmp_path)
    assert loop_status(prefix, environment)["controller"] == "template"


def test_a_new_plugin_builds_on_the_installed_header(prefix, tmp_path):
    command = run(prefix / "bin" / "ctrlctl", "new", "plugin", "mine", env={}, cwd=tmp_path)
    assert str(prefix / "include") in command
    run("sh", "-c", command, cwd=tmp_path)
    assert (tmp_path / "mine.so").exists()


@pytest.mark.parametrize("compiler", [["cc", "-std=c11", "-xc"], ["c++", "-std=c++11", "-xc++"]])
def test_each_public_header_compiles_alone(prefix, compiler):
    headers = sorted((prefix / "include" / "ctrld").iterdir())
    assert {"plugin.h", "client.h"} <= {header.name for header in headers}
    for header in headers:
        run(*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", header)


@pytest.fixture(scope="module")
def service(prefix):
    if DEB:
        pytest.skip("tools/test-vm runs the package's units")
    return prefix / "lib" / "systemd" / "system" / "ctrld.service"


@needs("systemd-analyze")
def test_the_units_are_valid_and_start_the_installed_daemon(prefix, service):
    run("systemd-analyze", "verify", "--recursive-errors=no", service,
        service.with_suffix(".socket"))
    assert f"\nExecStart={prefix}/bin/ctrld " in service.read_text().replace("\\x20", " ")


@needs("systemd-analyze")
def test_the_service_is_hardened(service):
    report = run("systemd-analyze", "security", "--offline=true", service)
    assert float(re.search(r"exposure level for \S+: ([\d.]+)", report)[1]) <= 3.0


def test_man_pages_and_completion_have_every_command_and_option(prefix):
    def complete(*words):
        script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); "_$1"; '
                  'echo "${COMPREPLY[@]}"')
        return set(run("bash", "-c", script, prefix / "share" / "bash-completion" / "completions" /
                       words[0], *words).split())

    commands = re.findall(r"X\((\w+)\)", (SOURCE / "tools" / "ctrlctl" / "commands.h").read_text())
    commands = set(commands) - {"X"}
    assert complete("ctrlctl", "") == commands
    assert complete("ctrlctl", "--loop", "left", "rollb") == {"rollback"}
    assert complete("ctrlctl", "--socket", "") == complete("ctrlctl", "sim", "") == set()
    for program, *words in [["ctrld"], *(["ctrlctl", command] for command in commands)]:
        source = next((prefix / "share" / "man" / "man1").glob(program + ".1*"))
        page = run("gzip", "-cdf", source).replace("\\-", "-")
        section = page.split(f".SS {words[0]}\n")[1].split(".SS")[0] if words else page
        text = run(prefix / "bin" / program, *words, "--help")
        options = set(re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", text, re.MULTILINE))
        assert "--help" in options and complete(program, *words, "--") == options
        assert all(option in section for option in options)


def test_the_package_has_the_programs_version(prefix):
    version = run(prefix / "bin" / "ctrld", "--version").split()[1]
    assert (SOURCE / "debian" / "changelog").read_text().startswith(f"ctrld ({version}) ")
