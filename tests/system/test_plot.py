"""ctrlctl plot, judged by what its SVG files hold."""
import os
import re
import subprocess
from xml.etree import ElementTree

import numpy
import pytest

from running import PATIENCE
from support import CARTPOLE, CTRLCTL, ctrlctl

SVG = "{http://www.w3.org/2000/svg}"
BLUE, VERMILION, YELLOW = (0, 114, 178), (213, 94, 0), (252, 243, 200)
STORY = ("scenario={duration: 5, events: [{at: 0.5, setpoint: {x: 1}}, "
         "{at: 1, load: {plugin: formula, rate: 50, law: {force: 10}}}, "
         "{at: 4, controller: crash}]}")


class Picture:
    def __init__(self, path):
        self.root = ElementTree.parse(path).getroot()
        self.texts = ["".join(text.itertext()).strip().replace("\N{WORD JOINER}", "")
                      for text in self.root.iter(SVG + "text")]

    def shapes(self, tag, attribute, colour, geometry):
        return [numpy.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", shape.get(geometry)), float)
                for shape in self.root.iter(SVG + tag)
                if tuple(map(int, re.findall(r"\d+", shape.get(attribute, "")))) == colour]

    def lines(self, colour):
        return self.shapes("path", "stroke", colour, "d")

    def fills(self, colour):
        return self.shapes("polygon", "fill", colour, "points")


def plot(source, *words):
    output = source.with_name("figure.svg")
    ctrlctl("plot", source, *words, "-o", output)
    return Picture(output)


def write_csv(folder, **columns):
    path = folder / "table.csv"
    rows = (",".join(map(repr, row)) for row in numpy.column_stack([*columns.values()]).tolist())
    path.write_text("\n".join([",".join(columns), *rows, ""]))
    return path


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("plot") / "run.mcap"
    ctrlctl("sim", CARTPOLE, "-o", path, sets=[STORY], status=None)
    return path


def test_a_recording_tells_its_story(run):
    assert {"x", "(m)", "omega", "(rad/s)", "force", "force.disturbance", "time (s)", "setpoint",
            "requested", "applied", "constraint", "limit", "override", "fallback or stopped",
            "load formula", "controller failed"} <= set(plot(run).texts)
    early = plot(run, "x", "--to", 0.9).texts
    assert "x" in early and not {"theta", "load formula", "fallback or stopped"} & set(early)
    assert "forbidden" in plot(run, "--path", "x,theta").texts


@pytest.mark.parametrize("ending, magic", [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_the_other_formats(run, tmp_path, ending, magic):
    ctrlctl("plot", run, "x", "-o", tmp_path / f"figure.{ending}")
    assert (tmp_path / f"figure.{ending}").read_bytes().startswith(magic)


@pytest.mark.parametrize("constraints, bounds", [
    ("[abs(x - 1) <= 1.25]", [-0.25, 2.25]), ("[x^3 <= 27, x + v <= 1, v <= 1]", [3])])
def test_bounds_are_drawn_where_they_are(tmp_path, constraints, bounds):
    picture = plot(write_csv(tmp_path, t=[0, 1], x=[0, 2]), "--rig", CARTPOLE,
                   "--set", f"safety.constraints={constraints}")
    zero, two = picture.lines(BLUE)[0][[0, -1], 1]
    drawn = [2 * (line[0, 1] - zero) / (two - zero) for line in picture.lines(VERMILION)[:-1]]
    assert drawn == pytest.approx(bounds, abs=0.01) and "(m)" in picture.texts


def test_one_tick_in_a_long_file_shows(tmp_path):
    count = 100_000
    x, override = numpy.zeros(count), numpy.zeros(count)
    x[30_001], x[70_003], override[50_007] = 3, -1, 1
    picture = plot(write_csv(tmp_path, t=numpy.arange(count), x=x, override=override))
    across, down = numpy.concatenate(picture.lines(BLUE)).T
    assert len(across) < 10_000
    share = (across - across[0]) / (across[-1] - across[0])
    assert share[[down.argmin(), down.argmax()]] == pytest.approx([0.3, 0.7], abs=0.002)
    assert (down[0] - down.min()) / (down.max() - down[0]) == pytest.approx(3, rel=0.01)
    band = picture.fills(YELLOW)[0][:, 0]
    assert (band[0] - across[0]) / (across[-1] - across[0]) == pytest.approx(0.5, abs=0.002)
    assert 0.9 < numpy.ptp(band) < 2


def test_a_long_path_keeps_its_shape_and_its_one_excursion(tmp_path):
    angle = numpy.arange(40_000) / 100
    x, y = numpy.cos(angle), numpy.sin(angle)
    x[31_416] = 3
    points = numpy.concatenate(plot(write_csv(tmp_path, x=x, y=y), "--path", "x,y").lines(BLUE))
    low, size = points.min(axis=0), numpy.ptp(points, axis=0)
    radii = numpy.hypot(*((points - low) / size * [4, 2] - 1).T)
    assert (abs(radii - 1) > 0.02).sum() in (1, 2) and radii.max() == pytest.approx(3, abs=0.02)


def test_latency(tmp_path):
    source = write_csv(tmp_path, latency_ns=[9500] * 5000 + [1234e3], compute_ns=[2000] * 5001)
    assert "wake-up latency: median 10, 99.9% 10, worst 1234" in plot(source, "--latency").texts


def test_a_heat_map_averages_seeds_and_leaves_failures_grey(tmp_path):
    picture = plot(write_csv(tmp_path, a=[10, 1, 1, 10, 1], b=[5, 5, 5, 7, 7],
                             cost=[3, 0, 6, 9, numpy.nan]), "--heat", "a,b,cost")
    assert {"a", "b", "cost"} <= set(picture.texts)
    least, most = picture.fills((68, 1, 84)), picture.fills((253, 231, 37))
    assert [sum(numpy.ptp(cell[:, 0]) > 100 for cell in cells) for cells in (least, most)] == [2, 1]


@pytest.mark.parametrize("values", [[0], [1, 1], [numpy.nan, 1, numpy.inf], [1e308, -1e308],
                                    [5e-324, 0], [1e9, 1e9 + 1e-6], [300, 300.0001]])
def test_odd_numbers(tmp_path, values):
    source = write_csv(tmp_path, t=range(len(values)), x=values)
    assert plot(source).lines(BLUE)
    assert "start" in plot(source, "--path", "t,x").texts
    assert "x" in plot(source, "--heat", "t,t,x").texts


def test_text_stays_text(tmp_path):
    name = "`touch a` 'b' @d \\n \\U+41 x_1^{2} <&> %s µ"
    folder = tmp_path / "`touch e`'\n\""
    folder.mkdir()
    (folder / "in.csv").write_text(f"t,{name}\n0,1\n1,2\n")
    for words in ([], ["--path", f"t,{name}"], ["--heat", f"t,{name},{name}"]):
        ctrlctl("plot", folder / "in.csv", *words, "-o", folder / "|out.svg",
                "--title", 'one"\n!touch f\n&#x]]>', cwd=tmp_path)
        assert {name, 'one" !touch f &#x]]>'} <= set(Picture(folder / "|out.svg").texts)
    assert list(tmp_path.iterdir()) == [folder] and len(list(folder.iterdir())) == 2


@pytest.mark.parametrize("words, reason", [
    (["thet"], "theta"), (["--from", 100], "no rows"), (["--from", 2, "--to", 1], "before"),
    (["--path", "x"], "2 names"), (["--heat", "t,x,v"], "at most"), (["--latency"], "latency_ns"),
    (["x", "--latency"], "choose one"), (["-o", "figure.gif"], ".png")])
def test_bad_input_leaves_the_old_figure(run, tmp_path, words, reason):
    (tmp_path / "old.png").write_text("old")
    assert reason in ctrlctl("plot", run, "-o", "old.png", *words, status=2, cwd=tmp_path).stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_missing_or_failing_gnuplot_leaves_the_old_figure(run, tmp_path):
    def attempt():
        result = subprocess.run([CTRLCTL, "plot", run, "-o", tmp_path / "old.png"], text=True,
                                env={**os.environ, "PATH": str(tmp_path)}, capture_output=True,
                                timeout=PATIENCE)
        assert result.returncode == 1 and (tmp_path / "old.png").read_text() == "old"
        return result.stderr

    (tmp_path / "old.png").write_text("old")
    assert "gnuplot-nox" in attempt()
    (tmp_path / "gnuplot").write_text("#!/bin/sh\nread x || exit 0\necho 1; echo why >&2; exit 1")
    (tmp_path / "gnuplot").chmod(0o755)
    assert "gnuplot failed: why" in attempt()
