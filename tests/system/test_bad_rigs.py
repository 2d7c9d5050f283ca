"""A bad rig is refused at once, with its file, line, cause and remedy. One at a limit is not."""
import random
import re
import resource

import pytest

from support import CARTPOLE, ctrlctl, ctrlctl_json, write_rig

RIG = """\
rate: 100
model:
  parameters: {k: 2}
  states: {x: {unit: m}, v: {}}
  inputs: {u: {min: -5, max: 5}}
  define: {spring: k*x}
  dynamics:
    x: v
    v: u - spring
plant: {plugin: sim}
controller: {plugin: formula, law: {u: 0}}
"""
EXPLOSION = "[&a0 [x, x], " + ", ".join(
    f"&a{i + 1} [{', '.join([f'*a{i}'] * 9)}]" for i in range(12)) + "]"


def several(pattern, count):
    return ", ".join(pattern.replace("#", str(i)) for i in range(count))


# The text to replace, its replacement, the line to blame, and words of the cause and the remedy.
FAULTS = {
    "typo": ("inputs:", "imputs:", 5, "unknown key 'imputs'", "'inputs'"),
    "typo in a plugin's key": ("law:", "lwa:", 11, "unknown key 'lwa'", "'law'"),
    "typo in a plugin's name": ("formula", "fromula", 11, "no plugin", "'formula'"),
    "key of another plugin": ("law:", "Q: {x: 1}, law:", 11, "unknown key 'Q'", "law"),
    "unknown name": ("- spring", "- sprung", 9, "unknown name 'sprung'", "'spring'"),
    "wrong case": ("k*x", "K*x", 6, "unknown name 'K'", "'k'"),
    "wrong case of a state": ("    x: v", "    X: v", 8, "no state 'X'", "'x'"),
    "circle": ("spring: k*x", "spring: a, a: b, b: 2*spring", 6, "circular", "break"),
    "min above max": ("min: -5", "min: 6", 5, "min 6 above max 5", "smaller"),
    "empty limit": ("max: 5", "max: ", 5, "'max' has no value", "remove"),
    "flag with no value": ("unit: m", "periodic", 4, "'periodic' has no value", "give"),
    "NaN": ("k: 2", "k: .nan", 3, "not a finite", "finite"),
    "infinity": ("max: 5", "max: 1e999", 5, "too large", "finite"),
    "NaN by arithmetic": ("k: 2", "k: sqrt(-1)", 3, "not a finite", "finite"),
    "NaN setpoint": ("plant:", "setpoint: {x: NaN}\nplant:", 10, "not a finite", "finite"),
    "division by zero": ("k*x", "x/(k - 2)", 7, "NaN or infinite", "division"),
    "value outside its range": ("k: 2", "k: {value: 2, range: [3, 4]}", 3, "outside", "widen"),
    "duplicate key": ("    x: v", "    x: v\n    x: u", 9, "first on line 8", "keep one"),
    "duplicate in another case": ("plant:", "Rate: 50\nplant:", 10, "duplicate", "keep one"),
    "name used twice": ("k: 2", "k: 2, v: 1", 4, "declared twice", "rename"),
    "reserved name": ("k: 2", "k: 2, t: 1", 3, "reserved", "another"),
    "missing equation": ("    x: v\n", "", 7, "no equation for 'x'", "every state"),
    "missing rate": ("rate: 100", "name: a", 1, "'rate' is missing", "rate: 1000"),
    "time in the dynamics": ("k*x", "k*t", 9, "the time 't'", "states, inputs"),
    "comma in braces": ("k*x", "min(k, x)", 6, "at its comma", "quotes"),
    "decimal comma": ("k: 2", "k: 2,5", 3, "at its comma", "decimal point"),
    "decimal comma in a block": ("100", "100,5", 1, "',5'", "decimal point"),
    "unit after a number": ("100", "100 Hz", 1, "'Hz'", "without units"),
    "no space after a colon": ("min: -5", "min:-5", 5, "'min:-5'", "space after the colon"),
    "tab": ("    x: v", "\tx: v", 8, "not valid YAML", "no tabs"),
    "no-break space": ("rate: 100", "rate:\u00a0100", 1, "no-break space", "ordinary"),
    "typographic minus": ("u - ", "u \u2212 ", 9, "expected", "ASCII"),
    "zero byte": ("k*x", '"k\\0*x"', 6, "zero byte", "remove"),
    "product with no star": ("k*x", "k(x)", 6, "unknown function 'k'", "k*(...)"),
    "function that is missing": ("k*x", "atan(x)", 6, "'atan'", "atan2(x, 1)"),
    "function with no brackets": ("k*x", "sin x", 6, "is a function", "brackets"),
    "too few arguments": ("k*x", "min(x)", 6, "takes 2 arguments", "commas"),
    "unfinished expression": ("k*x", "k*", 6, "ends where", "complete"),
    "plugin with no block": ("{plugin: sim}", "sim", 10, "must be a mapping", "{plugin: sim}"),
    "plant as a controller": ("formula", "sim", 11, "is a plant", "'plant:'"),
    "rate that does not divide": ("law:", "rate: 30, law:", 11, "does not divide", "25 or 33.3"),
    "delay between ticks": ("sim}", "sim, delay: 0.015}", 10, "whole number", "0.01 or 0.02"),
    "second document": ("plant:", "---\nplant:", 11, "second", "keep one"),
    "alias explosion": ("k*x", EXPLOSION, 6, "aliases expanded", "limit"),
    "alias of itself": ("k*x", "&a [*a]", 6, "no finished anchor", "&NAME"),
    "nested YAML": ("k*x", "[" * 10000 + "]" * 10000, 6, "32 levels", "limit"),
    "nested brackets": ("k*x", "(" * 10000 + "x" + ")" * 10000, 6, "200 deep", "define"),
    "nested signs": ("k*x", "k*" + "-" * 10000 + "x", 6, "200 deep", "define"),
    "nested powers": ("k*x", "x^" * 10000 + "x", 6, "200 deep", "define"),
    "too many keys": ("k*x", "x, " + several("a#: 1", 4096), 6, "4096 keys", "limit"),
    "too many values": ("k*x", f"[{several('1', 100000)}]", 6, "100000 values", "limit"),
    "too many terms": ("k*x", "+".join(f"{i}*x" for i in range(340000)), 7, "1000000", "simplify"),
    "too many states": ("v: {}", "v, " + several("s#", 63), 4, "64 states", "limit"),
    "too many inputs": ("5}}", "5}, " + several("u#", 32) + "}", 5, "32 inputs", "limit"),
    "too many parameters": ("k: 2", several("k#: 1", 1025), 3, "1024 parameters", "limit"),
    "too many disturbances": ("  define", f"  disturbances: {{{several('d#', 65)}}}\n  define", 6,
                              "64 disturbances", "limit"),
    "too many sensors": ("  define", f"  sensors: {{{several('y#', 129)}}}\n  define", 6,
                         "128 sensors", "limit"),
    "too many constraints": ("plant:", f"safety: {{constraints: [{several('x<1', 257)}]}}\nplant:",
                             10, "256 constraints", "merge"),
    "name too long": ("k: 2", f"k: 2, {'n' * 48}: 1", 3, "at most 47", "shorten"),
    "rate too high": ("100", "100001", 1, "cannot be 100001", "100000"),
    "rate too low": ("100", "0", 1, "cannot be 0", "0.01"),
    "delay too long": ("sim}", "sim, delay: 2.01}", 10, "cannot be 2.01", "most is 2"),
    "model too stiff": ("k: 2", "k: 1e16", 2, "10000 steps", "raise the rate"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_bad_rig_is_refused(tmp_path, name):
    old, new, line, cause, remedy = FAULTS[name]
    rig = write_rig(tmp_path, RIG.replace(old, new, 1))
    output = tmp_path / "run.csv"
    output.write_text("an earlier run")
    result = ctrlctl("sim", rig, "-o", output, status=2)
    assert re.fullmatch(f"ctrlctl: {re.escape(str(rig))}:{line}: .*{re.escape(cause)}.*; "
                        f".*{re.escape(remedy)}.*\n", result.stderr)
    assert not result.stdout
    assert output.read_text() == "an earlier run" and len(list(tmp_path.iterdir())) == 2
    assert f"ctrlctl: {ctrlctl_json('check', rig, status=2)['error']}\n" == result.stderr


def test_what_is_no_rig_is_refused(tmp_path):
    for text, words in [("", "not a rig"), ("t,x\n0,1\n", "not a rig"),
                        ("#" * (4 << 20) + "\n", "limit of 4096 KiB")]:
        assert words in ctrlctl("check", write_rig(tmp_path, text), status=2).stderr
    (tmp_path / "latin.yaml").write_bytes(RIG.replace("unit: m", "unit: \u00b5m").encode("latin-1"))
    assert re.search(":4: .*UTF-8", ctrlctl("check", tmp_path / "latin.yaml", status=2).stderr)
    assert "No such file" in ctrlctl("check", tmp_path / "absent.yaml", status=2).stderr
    assert "not a regular file" in ctrlctl("check", tmp_path, status=2).stderr


@pytest.mark.parametrize("assignment, words", [
    ("model.parameters.kk=3", "did you mean 'k'?"), ("plant.parameters.K=3", "did you mean 'k'?"),
    ("controler.rate=10", "did you mean 'controller'?"), ("rate=[", "not valid YAML")])
def test_a_bad_set_is_blamed(tmp_path, assignment, words):
    message = ctrlctl("check", write_rig(tmp_path, RIG), sets=[assignment], status=2).stderr
    assert message.startswith(f"ctrlctl: --set {assignment.split('=')[0]}: ") and words in message


def test_a_rig_at_every_limit_runs(tmp_path):
    name = "n" * 47
    rig = write_rig(tmp_path, f"""
        rate: 100000
        model:
          parameters: {{{several('k#: 1', 1023)}, {name}: 1}}
          states: {{{several('x#', 64)}}}
          inputs: {{{several('u#', 32)}}}
          disturbances: {{{several('d#', 64)}}}
          sensors: {{{several('y#: {measures: x#}, z#: {measures: 2*x#}', 64)}}}
          define: {{{several('a#: k0', 4095)}, deep: {'(' * 199}u31{')' * 199}}}
          dynamics: {{{several('x#: d# + deep - k#*x#', 64)}}}
          delay: 0.002
        controller: {{plugin: formula, law: {{{several('u#: ' + name, 32)}}}}}
        safety: {{filter: off, constraints: [{several('x63 < 1 + #', 256)}]}}
        """)
    final = ctrlctl_json("sim", rig, "--duration", 0.003)["final"]
    assert list(final.values()) == pytest.approx([0.00099] * 64, rel=1e-3)


def processor_seconds(rig):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    ctrlctl("check", rig)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def test_the_cost_of_reading_grows_with_the_size_and_no_faster(tmp_path):
    """Sixteen times the terms may cost 64 times as much; a quadratic cost would be 256."""
    def cost(count):
        terms = " + ".join(f"sin({i}*x)" for i in range(count))
        return processor_seconds(write_rig(tmp_path, RIG.replace("k*x", f"({terms})/1e9")))

    assert cost(48000) < 64 * max(cost(3000), 0.01)


def test_definitions_that_double_are_not_expanded(tmp_path):
    doubling = ", ".join(f"a{i + 1}: (a{i} + a{i})/2" for i in range(1000))
    rig = write_rig(tmp_path, RIG.replace("spring: k*x", f"a0: x, {doubling}, spring: a1000"))
    assert ctrlctl_json("check", rig)["model"]["operations"] == 2001


def test_damaged_rigs_never_crash_the_reader(tmp_path):
    generator = random.Random(1)
    words = re.findall(r"\w+|\s+|.", CARTPOLE.read_text().replace("robust", "off"))
    strays = ["", "[]", "{}", "~", "-", "0", "1e308", "&a ", "*a", ": ", "\n", "\u00e9" * 50, "<<"]
    statuses = []
    for _ in range(300):
        damaged = list(words)
        source = generator.choice([words, strays])
        damaged[generator.randrange(len(words))] = generator.choice(source)
        rig = write_rig(tmp_path, "".join(damaged))
        result = ctrlctl("sim", rig, "--duration", 0.01, "--json", status=None)
        assert result.returncode in (0, 1, 2), rig.read_text()
        assert result.returncode != 2 or re.match(r'{"error": ".*rig.yaml:\d+: ', result.stdout)
        statuses.append(result.returncode)
    assert statuses.count(0) > 30 and statuses.count(2) > 30
