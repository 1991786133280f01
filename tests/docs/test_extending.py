"""The guide's own files, swept on workers that cannot see them."""

from pathlib import Path

import pandas as pd
from docs.pages import blocks

import shortcutlab as sl


def test_the_guides_file_gives_the_same_table_on_a_cluster(cluster):
    files = {block.detail: block.code for block in blocks("extending.md") if block.note == "file"}
    # Workers share this disk, so the file notes where it is loaded from.
    log = Path("loaded.log").resolve()
    files["mine.py"] += f"\nwith open({str(log)!r}, 'a') as log:\n    print(__file__, file=log)\n"
    for name, code in files.items():
        Path(name).write_text(code, encoding="utf-8")

    remote = sl.sweep("mine.toml", seeds=1, scheduler=cluster.address, out="out")
    loaded = [Path(line) for line in log.read_text().splitlines()]
    assert loaded.count(Path("mine.py").resolve()) == 1  # By this process.
    assert sum(Path("far").resolve() in path.parents for path in loaded) == len(loaded) - 1 > 0

    assert remote.counts == {"done": 4}
    assert set(remote.table["backend"]) == {"compiled"}
    local = sl.sweep("mine.toml", seeds=1, jobs=1)
    pd.testing.assert_frame_equal(remote.table, local.table, check_exact=True)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "<code>steadiness</code>, as a mean" in page
    assert page.count('alt="Flips"') == 4
