"""Recording a simulation, and exporting and replaying it."""
import csv
import ctypes
import json
import resource
import shutil
import struct
import subprocess

import numpy
import pytest
import yaml

from support import BUILD, CARTPOLE, CTRLCTL, SOURCE, ctrlctl, ctrlctl_json, read_csv, write_rig

FIXTURE = SOURCE / "tests" / "recordings" / "format-1.mcap"
EVENTS = """scenario={duration: 4, events: [
    {at: 0.5, setpoint: {x: -0.5}}, {at: 1, tune: {R.force: 0.2}},
    {at: 1.2, tune: {dob.bandwidth: 10}}, {at: 1.4, stall: 2},
    {at: 1.5, excitation: {signal: prbs, amplitude: 0.2, duration: 0.3}},
    {at: 2.2, load: {plugin: formula, law: {force: 10}}}, {at: 2.8, controller: crash},
    {at: 3.2, load: {plugin: lqr}}, {at: 3.9, command: stop}]}"""


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """One run, as a recording and as CSV."""
    folder = tmp_path_factory.mktemp("eventful")
    for name in "run.mcap", "run.csv":
        ctrlctl("sim", CARTPOLE, "-o", folder / name, sets=[EVENTS], status=1)
    return folder / "run.mcap", read_csv(folder / "run.csv")


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    """Two seconds under a controller with a memory, and noisy sensors."""
    path = tmp_path_factory.mktemp("steady") / "run.mcap"
    ctrlctl("sim", write_rig(path.parent, """
        rate: 1000
        model:
          states: {angle: {unit: rad}, mode: {unit: rad/s}}
          inputs: {u: {min: -5, max: 5}}
          disturbances: {load: {bound: 1}}
          sensors: {encoder: {measures: angle, resolution: 0.001}}
          dynamics: {angle: mode, mode: u + load - mode}
        plant: {plugin: sim, disturbances: {load: 0.5}}
        setpoint: {angle: 1}
        controller: {plugin: pid, loops: {angle: {kp: 9, ki: 4, kd: 3}}}
        dob: {bandwidth: 10}
        """), "--duration", 2, "-o", path)
    return path


def export(path, folder, *words):
    ctrlctl("export", path, "-o", folder / "export.csv", *words)
    return read_csv(folder / "export.csv")


def events_of(path):
    return list(csv.DictReader(ctrlctl("export", path, "--events").stdout.splitlines(True)))


def test_export_gives_what_sim_writes_as_csv(eventful, tmp_path):
    path, columns = eventful
    exported = export(path, tmp_path)
    assert list(exported) == [*columns, "tick", "mode", "guarantee", "margin", "missed"]
    for name, values in columns.items():
        assert numpy.array_equal(exported[name], values), name
    assert exported["missed"].sum() == 2

    part = export(path, tmp_path, "--from", 2, "--to", 2.5, "force", "x")
    assert list(part) == ["t", "force", "x"]
    assert numpy.array_equal(part["x"], columns["x"][(columns["t"] >= 2) & (columns["t"] <= 2.5)])


def test_a_quote_in_a_name_survives(tmp_path):
    text = 't,"a ""b"" c"\n0,1\n1,2\n'
    (tmp_path / "log.csv").write_text(text)
    assert ctrlctl("export", tmp_path / "log.csv").stdout == text


def test_events_say_what_happened(eventful):
    events = events_of(eventful[0])
    told = [(float(event["t"]), event["kind"], event["text"]) for event in events]
    for event in [(0.5, "setpoint", "set x=-0.5"), (1, "tune", "tune lqr"),
                  (1.2, "tune", "tune dob.bandwidth=10"), (1.5, "excitation", "excitation prbs"),
                  (2.2, "swap", "load formula"), (2.8, "failure", "the controller crashed"),
                  (2.8, "mode", "fallback"), (3.9, "fault", "emergency stop")]:
        assert event in told
    swap = next(event for event in events if event["kind"] == "swap")
    assert yaml.safe_load(swap["detail"]) == {"plugin": "formula", "law": {"force": 10}}


def test_the_attached_rig_gives_the_same_run(eventful, tmp_path):
    rig = write_rig(tmp_path, ctrlctl("export", eventful[0], "--rig").stdout)
    ctrlctl("sim", rig, "-o", tmp_path / "again.csv", status=1)
    assert numpy.array_equal(read_csv(tmp_path / "again.csv")["x"], eventful[1]["x"])


@pytest.mark.parametrize("asked, start, ticks", [(0, 0, 3998), (2.5, 2, 2000)])
def test_replay_is_exact(eventful, tmp_path, asked, start, ticks):
    path, columns = eventful
    report = ctrlctl_json("replay", path, "--from", asked, "-o", tmp_path / "replayed.csv")
    assert (report["identical"], report["ticks"], report["from"]) == (True, ticks, start)
    replayed = read_csv(tmp_path / "replayed.csv")
    assert numpy.array_equal(replayed["force"], columns["force"][-ticks:])


def unpacked(data):
    """The data section of a recording, with each chunk's records in its place."""
    zstd = ctypes.CDLL("libzstd.so.1")
    result, place = bytearray(data[:8]), 8
    while data[place] != 0x0F:
        end = place + 9 + struct.unpack_from("<Q", data, place + 1)[0]
        record = data[place:end]
        if record[0] == 0x06:
            size, packed = struct.unpack_from("<Q", record, 25)[0], record[53:]
            record = ctypes.create_string_buffer(size)
            assert size == zstd.ZSTD_decompress(record, ctypes.c_size_t(size), packed,
                                                ctypes.c_size_t(len(packed)))
        result += bytes(record)
        place = end
    return result


def test_a_changed_sample_is_caught(eventful, tmp_path):
    path, columns = eventful
    data = unpacked(path.read_bytes())
    angle = columns["theta"][1234]
    data[data.rindex(struct.pack("<d", angle))] ^= 1  # the sensor's copy follows the signal
    (tmp_path / "changed.mcap").write_bytes(data)
    report = ctrlctl_json("replay", tmp_path / "changed.mcap", status=1)
    first = report["difference"]
    assert (report["identical"], first["tick"], first["signal"]) == (False, 1234, "theta")
    assert first["recorded"] == angle
    assert abs(first["replayed"] - angle) == abs(numpy.spacing(angle))


def test_a_candidate_with_the_recorded_settings_is_identical(steady):
    report = ctrlctl_json("replay", steady,
                          sets=["controller.loops.angle.kp=9", "dob.bandwidth=10"])
    assert report["identical"] and report["distance"] == {}


def test_from_a_snapshot_a_candidate_is_as_if_it_had_been_tuned_in(steady, tmp_path):
    tuned = "scenario={duration: 2, events: [{at: 1, tune: {loops.angle.kp: 5}}]}"
    ctrlctl("sim", steady.parent / "rig.yaml", "-o", tmp_path / "tuned.csv", sets=[tuned])
    ctrlctl("replay", steady, "--from", 1, "-o", tmp_path / "tried.csv", status=1,
            sets=["controller.loops.angle.kp=5"])
    tried = read_csv(tmp_path / "tried.csv")["u.requested.candidate"]
    assert tried[0] == read_csv(tmp_path / "tuned.csv")["u.requested"][1000]


def test_another_controller_gets_the_recorded_samples(steady, tmp_path):
    report = ctrlctl_json("replay", steady, "-o", tmp_path / "tried.csv", status=1,
                          sets=["controller={plugin: formula, law: {u: 2*angle}}"])
    tried = read_csv(tmp_path / "tried.csv")
    assert numpy.array_equal(tried["u.requested.candidate"], 2 * tried["angle.estimate"])
    assert numpy.array_equal(tried["u.requested"], export(steady, tmp_path)["u.requested"])
    error = tried["u.requested.candidate"] - tried["u.requested"]
    assert list(report["distance"]) == ["u.requested"]
    assert report["distance"]["u.requested"]["rms"] == pytest.approx(numpy.mean(error**2)**0.5)
    assert not report["identical"] and report["difference"]["tick"] == error.nonzero()[0][0]


def test_another_dob_still_finds_the_real_load(steady, tmp_path):
    ctrlctl("replay", steady, "-o", tmp_path / "tried.csv", sets=["dob.bandwidth=3"], status=1)
    tried = read_csv(tmp_path / "tried.csv")
    assert tried["u.disturbance.candidate"][300] < 0.8 * tried["u.disturbance"][300]
    assert tried["u.disturbance.candidate"][-200:].mean() == pytest.approx(0.5, abs=0.03)


def test_a_state_may_have_the_name_of_a_loop_column(steady, tmp_path):
    exported = export(steady, tmp_path)
    assert set(exported["loop.mode"]) == {1} and exported["mode"].max() > 1


def test_replay_says_when_the_build_is_another(steady, tmp_path):
    """The copies lack their end, whose checksum would give the change away."""
    def changed(key):
        data = bytearray(steady.read_bytes()[:-3000])
        data[data.index(key) + len(key) + 4] = ord("9")
        (tmp_path / "other.mcap").write_bytes(data)
        return tmp_path / "other.mcap"

    result = ctrlctl("replay", changed(b"\5\0\0\0build"), "--json")
    assert "is from the build 9" in result.stderr and not json.loads(result.stdout)["same_build"]
    assert "cannot read" in ctrlctl("replay", changed(b"\6\0\0\0layout"), status=2).stderr
    assert "later release" in ctrlctl("export", changed(b"\6\0\0\0format"), status=2).stderr


def test_a_limit_on_file_size_leaves_a_recording_that_replays(tmp_path):
    limit = 400000 + max(plugin.stat().st_size for plugin in (BUILD / "plugins").glob("*.so"))
    result = subprocess.run(
        [CTRLCTL, "sim", CARTPOLE, "--duration", "3600", "--set", "safety.filter=off",
         "-o", tmp_path / "run.mcap"],
        capture_output=True, text=True, timeout=100,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    report = ctrlctl_json("replay", tmp_path / "run.mcap")
    assert report["identical"] and report["ticks"] >= 2000
    assert result.returncode == 1 and f"{report['ticks']} samples are in the file" in result.stderr


@pytest.mark.parametrize("words, message", [
    (["export", "RUN", "angel"], "'angle'"),
    (["export", "RUN", "-o", "RUN"], "is the file that is read"),
    (["export", "RUN", "--from", 2, "--to", 1], "--to"),
    (["export", CTRLCTL], "neither a recording nor CSV"),
    (["replay", "RUN", "--from", 5], "ends at 1.999 s"),
    (["replay", "RUN", "--set", "plant.initial.angle=1"], "ctrlctl sim"),
    (["replay", "RUN", "--set", "controller.plugin=nothing"], "nothing"),
])
def test_bad_usage(steady, words, message):
    before = steady.read_bytes()
    assert message in ctrlctl(*[steady if word == "RUN" else word for word in words],
                              status=2).stderr
    assert steady.read_bytes() == before


def test_the_first_format_still_opens(tmp_path):
    """The file is from the first release. Never make it again."""
    columns = export(FIXTURE, tmp_path)
    assert numpy.array_equal(columns["t"], numpy.arange(20) / 10)
    assert columns["level"] == pytest.approx(2 * columns["t"])
    assert list(columns["level.setpoint"]) == [0] * 10 + [3] * 10
    assert events_of(FIXTURE)[-1] == {"t": "1", "kind": "setpoint", "text": "set level=3",
                                      "detail": ""}
    rig = write_rig(tmp_path, ctrlctl("export", FIXTURE, "--rig").stdout)
    assert ctrlctl_json("sim", rig)["final"]["level"] == pytest.approx(3.8)


def test_the_mcap_project_s_reader_agrees(eventful):
    reader = SOURCE / "tests" / "system" / "mcap_reader"
    if not shutil.which("node") or not (reader / "node_modules" / "@mcap").is_dir():
        pytest.skip("it needs node, and 'npm ci --ignore-scripts' in tests/system/mcap_reader")
    path, columns = eventful
    read = json.loads(subprocess.run(["node", reader / "read.js", path, "2500000000"],
                                     stdout=subprocess.PIPE, check=True, timeout=100).stdout)
    for name, values in columns.items():
        assert [row[name.replace(".", "_")] for row in read["topics"]["/signals"]] == list(values)
    assert [event["text"] for event in read["topics"]["/events"]] == [
        event["text"] for event in events_of(path)]
    assert [snapshot["t"] for snapshot in read["topics"]["/snapshots"]] == [0, 1, 2, 3, 4]
    assert read["lateTimes"] == list(range(2500 * 10**6, 4000 * 10**6, 10**6))
    assert read["messageCount"] == read["streamed"]["Message"] == sum(
        map(len, read["topics"].values()))
    assert read["chunkCount"] == read["streamed"]["ChunkIndex"] >= 4
    assert yaml.safe_load(read["attachments"]["rig.yaml"])["scenario"]["duration"] == 4
    assert {"name": "force", "unit": "N"} in json.loads(read["attachments"]["columns.json"])
    assert len(read["metadata"]["ctrld"]["controller_sha256"]) == 64
