"""seeds.py TARGET FOLDER CTRLCTL: makes a fuzzer's first inputs from the repository's own files.

They go in FOLDER/seeds, and the words of the format in FOLDER/words.
"""
import json
import pathlib
import re
import subprocess
import sys

import yaml

SOURCE = pathlib.Path(__file__).resolve().parents[2]
RIGS = sorted([*SOURCE.glob("config/**/*.yaml"), *SOURCE.glob("tests/**/*.yaml")])


def page(name):
    return (SOURCE / "docs" / name).read_text()


def leaves(node):
    if isinstance(node, (dict, list)):
        for item in node.values() if isinstance(node, dict) else node:
            yield from leaves(item)
    else:
        yield str(node)


def rig():
    return [path.read_bytes() for path in RIGS], "rig.md"


def expression():
    texts = {text for path in RIGS for text in leaves(yaml.safe_load(path.read_text()))}
    return [text.encode() for text in sorted(texts)], "rig.md"


def protocol():
    packets = re.findall(r'^\{".*\}$', page("protocol.md"), re.MULTILINE)
    for path in RIGS:
        block = yaml.safe_load(path.read_text()).get("controller", {})
        settings = [f"{key}={json.dumps(value)}".replace('"', "") for key, value in block.items()]
        packets.append(json.dumps({"version": 1, "request": "tune", "settings": settings}))
    return [packet.encode() for packet in packets], "protocol.md"


def artefact():
    """The example's table, on a grid so small that most of the file is structure."""
    small = "train.q.grid={theta: 4, omega: {range: [-8, 8], nodes: 3}}"
    path = pathlib.Path(sys.argv[2]) / "table"
    subprocess.run([sys.argv[3], "train", "q", SOURCE / "config" / "pendulum.yaml", "--set", small,
                    "-o", path], check=True, stdout=subprocess.DEVNULL, timeout=120)
    return [path.read_bytes()], "training.md"


def main():
    folder = pathlib.Path(sys.argv[2])
    (folder / "seeds").mkdir(parents=True, exist_ok=True)
    seeds, manual = {make.__name__: make
                     for make in (rig, expression, protocol, artefact)}[sys.argv[1]]()
    for number, seed in enumerate(seeds):
        (folder / "seeds" / str(number)).write_bytes(seed)
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page(manual)))))
    words |= {"1e308", "1e-320", ".nan", ".inf", "&a ", "*a", "<<: ", "<=", ">=", ".setpoint"}
    (folder / "words").write_text("".join(f'"{word}"\n' for word in sorted(words)
                                          if word.isascii() and len(word) < 32))


main()
