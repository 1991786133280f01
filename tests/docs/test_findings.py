"""The published findings are those of the claims and rules as they now stand."""

import re
from collections import Counter

from docs.pages import ROOT, rows, section, text_of

from shortcutlab.findings.claims import CLAIMS, GROUPS

TABLE = rows(section("findings.md", "The table"))[2:]


def test_the_table_has_every_claim_with_its_rules():
    expected = []
    for claim in CLAIMS.values():
        expected.append((f"**{claim.text}** `{claim.name}`", ""))
        if claim not in GROUPS["benchmarks"]:
            expected += [(check.quantity, check.rule or "") for check in claim.checks]
    assert [(re.sub("`: .*", "`", row[0]), row[3]) for row in TABLE] == expected


def test_the_tallies_are_those_of_the_table():
    counts = Counter(row[4].strip("*") for row in TABLE if row[0].startswith("**"))
    numbers = [counts[key] for key in ("holds", "does not hold", "inconclusive", "not run")]
    opening = text_of("findings.md").partition("## ")[0]
    assert list(map(int, re.findall(r"\d+", opening))) == [len(CLAIMS), *numbers]
    headline = re.search(r"\[(.*)\]\(docs/findings", (ROOT / "README.md").read_text("utf-8"))
    assert list(map(int, re.findall(r"\d+", headline[1]))) == numbers[:3]
