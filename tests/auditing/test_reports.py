import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from auditing.simulated import embedded

import shortcutlab as sl
from shortcutlab._core.errors import InputError
from shortcutlab.auditing import audit_report, repair_report
from shortcutlab.auditing.audit import audit
from shortcutlab.auditing.repair import repair
from shortcutlab.formats import report

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.mark.parametrize(
    ("sample", "verdict"),
    [("audit-1", "will help"), ("repair-1", "The repair helped")],
)
def test_the_first_stored_formats_draw_a_self_contained_page(tmp_path, sample, verdict):
    page = report(shutil.copytree(SAMPLES / sample, tmp_path / sample)).read_text("utf-8")
    assert verdict in page
    assert "label waterbird, place land" in page
    assert {source[:15] for source in re.findall('src="(.*?)"', page)} == {"data:image/png;"}


@pytest.mark.parametrize("job", [audit, repair])
def test_a_users_text_stays_text(tmp_path, job):
    data = embedded(rows=200)
    data["y"] = np.array(["<script>$\\x$", "=1+1"])[data["y"]]
    page = job(**data).save(tmp_path).read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    if job is audit:
        assert "\n'=1+1," in (tmp_path / "groups.csv").read_text("utf-8")


def test_many_groups_are_cut_to_the_least_accurate(tmp_path, monkeypatch):
    monkeypatch.setattr(audit_report, "save_figure", lambda *_: "")
    y, site = np.tile([0, 1], 1500), np.arange(3000) // 20
    found = audit(y=y, attribute=site, predictions=np.where(site == 149, 0, y))
    page = found.save(tmp_path).read_text("utf-8")
    assert "This lists 200 groups" in page
    assert 'class="marked"><td>label 1, attribute 149' in page


@pytest.mark.parametrize(("kind", "module"), [("audit", audit_report), ("repair", repair_report)])
def test_a_document_that_lacks_a_key_is_drawn_or_called_damaged(kind, module, monkeypatch):
    monkeypatch.setattr(module, "dot_figure", lambda *_, **__: None)
    monkeypatch.setattr(module, "save_figure", lambda *_: "")
    path = Path(shutil.copytree(SAMPLES / f"{kind}-1", kind), f"{kind}.json")
    whole, faults = json.loads(path.read_text("utf-8")), []
    for lost in whole:
        path.write_text(json.dumps({key: whole[key] for key in whole if key != lost}))
        try:
            report(kind)
        except InputError as error:
            faults.append(str(error))
    assert f"{path} is damaged: it has no 'verdict'." in faults


def test_a_printed_result_spells_out_control_characters():
    y, x = ["\x1b[2Jcat", "dog"] * 30, [[0.0], [1.0]] * 30
    unseen = ["a", "a", "a", "\x1b[2Jb"] * 15
    results = (
        sl.audit(y=y, attribute=unseen, predictions=y),
        sl.compare(y=y, attribute=unseen, predictions={"old": y, "new": y}),
        sl.repair(embeddings=x, y=y, attribute=unseen, method="class-balanced"),
    )
    for text in map(str, results):
        assert r"\x1b[2J" in text
        assert "\x1b" not in text
