"""ctrlctl new, and the tutorial that starts from it."""
import contextlib
import csv
import os
import signal
import subprocess

import pytest

from support import BUILD, SOURCE, ctrlctl, ctrlctl_json
from test_manual import blocks


def test_a_new_rig_works_as_it_is(tmp_path):
    assert ctrlctl("new", "rig", "my-rig.yaml", cwd=tmp_path).stdout == "ctrlctl sim my-rig.yaml\n"
    report = ctrlctl_json("check", tmp_path / "my-rig.yaml")
    assert report["name"] == "my-rig" and report["dob"] and report["scenario"]["expectations"]
    assert ctrlctl_json("sim", tmp_path / "my-rig.yaml")["guarantee"] == "invariant"


def test_a_new_plugin_is_the_template_and_builds_in_any_folder(tmp_path):
    folder = tmp_path / "it's $here"
    folder.mkdir()
    made = ctrlctl_json("new", "plugin", folder / "mine")
    template = (SOURCE / "plugins" / "template" / "template.c").read_text()
    assert (folder / "mine.c").read_text() == template.replace("template", "mine")
    subprocess.run(made["next"], shell=True, check=True, timeout=100)
    assert (folder / "mine.so").exists()


@pytest.mark.parametrize("words", [("rig", "kept"), ("plugin", "link"), ("rig", 'a"b'), ("rig", ""),
                                   ("rig", "no/folder"), ("robot", "a")])
def test_it_refuses_and_never_overwrites(tmp_path, words):
    (tmp_path / "kept.yaml").write_text("precious")
    (tmp_path / "link.c").symlink_to("nowhere")
    ctrlctl("new", *words, cwd=tmp_path, status=2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kept.yaml", "link.c"]
    assert (tmp_path / "kept.yaml").read_text() == "precious"


def test_the_tutorial(tmp_path):
    path = f"{BUILD / 'tools'}:{BUILD / 'daemon'}:{os.environ['PATH']}"
    with open(tmp_path / "log", "w") as log:
        shell = subprocess.Popen(["bash", "-ec", "".join(blocks("tutorial.md", "sh"))], stdout=log,
                                 stderr=log, cwd=tmp_path, env={**os.environ, "PATH": path},
                                 start_new_session=True)
    try:
        status = shell.wait(120)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    text = (tmp_path / "log").read_text()
    assert status == 0, text
    assert text.count("fails: ") == 2 and "rolled back to 'mine'" in text

    with open(tmp_path / "gains.csv") as stream:
        around = [row["passed"] for row in csv.DictReader(stream)
                  if abs(float(row["controller.kp"]) - 4) <= 1
                  and abs(float(row["controller.ki"]) - 20) <= 5]
    assert around == ["1"] * 9
    assert (tmp_path / "gains.png").read_bytes().startswith(b"\x89PNG")
    assert 'tests="7" failures="0"' in (tmp_path / "arm.xml").read_text()
