"""Counts the cases, not the programs, in the log of `meson test`."""
import collections
import json
import re
import sys

CMOCKA = {"OK": "passed", "FAILED": "failed", "ERROR": "failed", "SKIPPED": "skipped"}
PYTEST = {"passed": "passed", "failed": "failed", "error": "failed", "skipped": "skipped"}


def count(program):
    cases = collections.Counter()
    output = program.get("stdout") or ""
    for case in output.split("[ RUN      ]")[1:]:
        outcome = re.search(r"\[ *(OK|FAILED|ERROR|SKIPPED) *\]", case)
        cases[CMOCKA[outcome[1]] if outcome else "failed"] += 1
    summary = re.search(r"^\d+ \w+.* in [\d.]+s.*\s*\Z", output, re.MULTILINE)
    for number, word in re.findall(r"(\d+) (%s)" % "|".join(PYTEST), summary[0] if summary else ""):
        cases[PYTEST[word]] += int(number)
    # A crash, a leak or a timeout fails a program even if no case did.
    if program["result"] not in ("OK", "SKIP"):
        cases["failed"] = max(cases["failed"], 1)
    return cases or collections.Counter(["passed" if program["result"] == "OK" else "skipped"])


with open(sys.argv[1]) as log:
    total = sum((count(json.loads(line)) for line in log), collections.Counter())
print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
