"""The manual's examples do what it says."""
import re
import textwrap

from support import SOURCE


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (SOURCE / "docs" / page).read_text(), re.DOTALL)


def test_the_excerpts_are_the_template_s():
    template = (SOURCE / "plugins" / "template" / "template.c").read_text()
    for excerpt in blocks("plugins.md", "c")[:2]:
        assert textwrap.indent(excerpt, "    ") in template
