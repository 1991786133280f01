"""The published findings are those of the claims and rules as they now stand."""

import runpy
from types import SimpleNamespace

from docs.pages import ROOT

script = SimpleNamespace(**runpy.run_path(ROOT / "benchmarks" / "findings_page.py"))


def test_the_page_and_the_readme_show_the_published_results_under_the_present_rules():
    assert [each.name for each in script.published() if not script.is_current(each)] == []
    findings = script.catalogue(script.published())
    assert script.PAGE.read_text("utf-8") == script.page(findings)
    assert script.README.read_text("utf-8") == script.readme(findings)
    assert "claims hold" in script.readme(findings)


def test_a_quick_result_or_one_under_another_rule_is_not_published():
    result = script.published()[0]
    first, *rest = result.measured
    moved = [first.model_copy(update={"rule": "above 123"}), *rest]
    for change in ({"quick": True}, {"measured": moved}):
        findings = script.catalogue([result.model_copy(update=change)])
        assert {each.verdict for each in findings} == {"not run"}
