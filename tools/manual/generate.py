"""Prints a program's man page or its bash completion, made from its --help.

    generate.py man PROGRAM DOC_FOLDER
    generate.py bash PROGRAM
"""
import dataclasses
import os
import re
import subprocess
import sys

OPTION = re.compile(r" +((?:-\w, )?--[\w-]+)(?: ([A-Z][^ ]*|[^ ]+(?=  )))? +(\S.*)")
COMMAND = re.compile(r"  ([a-z][\w-]*) +\S.*")
SUMMARIES = {"ctrld": "real-time control daemon",
             "ctrlctl": "command ctrld, and check, simulate and train for rigs"}


@dataclasses.dataclass
class Option:
    flags: str
    value: str
    text: str


@dataclasses.dataclass
class Help:
    usage: str
    lines: list[str]
    options: list[Option]


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_help(*command: str) -> Help:
    usage, *lines = output(*command, "--help").splitlines()
    found = Help(usage.removeprefix("Usage: ").strip(), [], [])
    for line in lines:
        if match := OPTION.fullmatch(line):
            found.options.append(Option(match[1], match[2] or "", match[3]))
        elif found.options and line.startswith(" " * 8):
            found.options[-1].text += " " + line.strip()
        elif line != "Options:":
            found.lines.append(line)
    return found


def read_commands(program: str, top: Help) -> dict[str, Help]:
    if "COMMAND" not in top.usage:
        return {}
    names = [match[1] for match in map(COMMAND.fullmatch, top.lines) if match]
    return {name: read_help(program, name) for name in names}


def roff(text: str) -> str:
    for plain, escaped in (("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("^", r"\(ha")):
        text = text.replace(plain, escaped)
    return r"\&" + text


def roff_body(found: Help) -> list[str]:
    """Prose is filled, and an indented line is an item of a list."""
    out = [".PP"]
    for line in "\n".join(found.lines).strip("\n").splitlines():
        if line.startswith(" "):
            out += [".RS 2", roff(line.strip()), ".RE"]
        else:
            out.append(roff(line) if line else ".PP")
    for option in found.options:
        out += [".TP", rf"\fB{roff(option.flags)}\fR \fI{roff(option.value)}\fR", roff(option.text)]
    return out


def man_page(program: str, doc_folder: str) -> list[str]:
    name = os.path.basename(program)
    top = read_help(program)
    version = output(program, "--version").split()[-1]
    out = [f'.TH {name.upper()} 1 "" "ctrld {version}"', ".nh", ".ad l",
           ".SH NAME", rf"{name} \- {SUMMARIES[name]}",
           ".SH SYNOPSIS", roff(top.usage), ".SH DESCRIPTION", *roff_body(top)]
    commands = read_commands(program, top)
    if commands:
        out.append(".SH COMMANDS")
    for command, found in commands.items():
        out += [f".SS {command}", rf"\fB{roff(found.usage)}\fR", *roff_body(found)]
    others = [f".BR {other} (1)" for other in SUMMARIES if other != name]
    return [*out, ".SH SEE ALSO", *others, ".PP", roff(f"The manual is in {doc_folder}.")]


def flags(options: list[Option]) -> str:
    return " ".join(option.flags.replace(",", "") for option in options)


def completion(program: str) -> list[str]:
    """Where it offers nothing, bash offers file names."""
    name = os.path.basename(program)
    top = read_help(program)
    commands = read_commands(program, top)
    common = re.findall(r"--[\w-]+", top.usage) + ["--help", "--version"]
    valued = {flag for found in (top, *commands.values()) for option in found.options
              if option.value for flag in flags([option]).split()}
    cases = [f"        {command}) options='{flags(found.options)}' commands=; break ;;"
             for command, found in commands.items()]
    return [
        f"# bash completion for {name}",
        f"_{name}() {{",
        "    local word current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}",
        f"    local commands='{' '.join(commands)}'",
        f"    local options='{flags(top.options) or ' '.join(common)}'",
        '    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do',
        "        case $word in",
        *cases,
        "        esac",
        "    done",
        "    COMPREPLY=()",
        "    if [[ $current == -* ]]; then",
        '        mapfile -t COMPREPLY < <(compgen -W "$options" -- "$current")',
        f"    elif [[ ' {' '.join(sorted(valued))} ' != *\" $previous \"* ]]; then",
        '        mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$current")',
        "    fi",
        "}",
        f"complete -o default -F _{name} {name}",
    ]


if __name__ == "__main__":
    print("\n".join(man_page(*sys.argv[2:]) if sys.argv[1] == "man" else completion(sys.argv[2])))
