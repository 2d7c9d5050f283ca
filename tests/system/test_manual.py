"""The manual's examples do what it says."""
import math
import re
import textwrap

import pytest

from support import SOURCE, ctrlctl_json, write_rig


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (SOURCE / "docs" / page).read_text(), re.DOTALL)


def test_the_walk_from_a_blank_file(tmp_path):
    def simulate(parts, *sets):
        return ctrlctl_json("sim", write_rig(tmp_path, "".join(parts)), sets=sets)

    parts = blocks("rig.md", "yaml")
    assert simulate(parts[:1])["final"]["angle"] == pytest.approx(math.pi / 4)
    assert simulate(parts[:2], "dob=null")["final"]["angle"] < math.pi / 4 - 0.01
    assert simulate(parts[:2])["final"]["angle"] == pytest.approx(math.pi / 4)
    assert simulate(parts)["final"]["angle"] == pytest.approx(math.pi / 4)
    reckless = simulate(parts, "controller={plugin: formula, law: {torque: 3}}")
    assert (reckless["violations"], reckless["guarantee"]) == (0, "invariant")


def test_the_excerpts_are_the_template_s():
    template = (SOURCE / "plugins" / "template" / "template.c").read_text()
    for excerpt in blocks("plugins.md", "c")[:2]:
        assert textwrap.indent(excerpt, "    ") in template
