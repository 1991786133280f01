import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from findings import brief

import shortcutlab as sl
from shortcutlab.findings import options as conditions
from shortcutlab.findings.claims import GROUPS
from shortcutlab.findings.figures import finding_figure
from shortcutlab.sweeps import store as sweep_store
from shortcutlab.sweeps import work, workers
from shortcutlab.sweeps.processes import WorkerDied

SAMPLE = Path(__file__).parents[1] / "samples" / "findings-1"

pytestmark = [
    pytest.mark.usefixtures("no_network"),
    pytest.mark.filterwarnings("ignore:This copy of"),
]


def reproduce(names, **options):
    with ThreadPoolExecutor(1) as executor:
        return sl.reproduce(names, **{"quick": True, "executor": executor, **options})


def assert_all_measured(findings, group):
    assert [finding.name for finding in findings] == [claim.name for claim in GROUPS[group]]
    for finding, claim in zip(findings, GROUPS[group], strict=True):
        assert finding.reason is None
        assert not finding.stand_in
        assert [each.quantity for each in finding.measured] == [c.quantity for c in claim.checks]
        assert any(axes.lines for axes in finding_figure(finding.panels).axes)


def test_every_boolean_finding_reads_its_real_runs(monkeypatch):
    pytest.importorskip("torch")
    brief.shorten(monkeypatch, seeds=1)
    assert_all_measured(reproduce("boolean"), "boolean")


def test_every_image_finding_runs_on_the_files_that_are_named(monkeypatch):
    torch = pytest.importorskip("torch")
    pytest.importorskip("transformers")
    from shortcutlab.learners.pytorch.vision import ResNet18

    brief.shorten(monkeypatch, seeds=1)
    torch.save(ResNet18((3, 99, 99), 2, pretrained=False).state_dict(), "resnet.pt")
    found = reproduce("images", data={**brief.image_sets(), "resnet-18": "resnet.pt"})
    assert_all_measured(found, "images")
    assert "cifar10.npz cat/dog" in found["dynamics-hard-domino"].tasks["erm"]
    assert "in place of ResNet-50" in found["dynamics-hard-domino"].setup[0]


def test_every_benchmark_finding_runs_from_the_folder_that_is_named(monkeypatch):
    brief.shorten(monkeypatch, seeds=1, **{"model.max_tokens": None})
    assert_all_measured(reproduce("benchmarks", data=brief.benchmarks()), "benchmarks")


def test_waterbirds_has_a_size_for_two_cores(monkeypatch):
    torch = pytest.importorskip("torch")
    from shortcutlab.findings.networks import resnet18

    brief.shorten(monkeypatch, seeds=1, **{"task.size": 16})
    torch.save(resnet18(2, pretrained=False).state_dict(), "resnet.pt")
    data = {"waterbirds": brief.benchmarks()["waterbirds"], "resnet-18": "resnet.pt"}
    for finding in reproduce(["waterbirds-strength", "waterbirds-optimisers"], data=data):
        assert finding.reason is None
        assert "in place of ResNet-50" in finding.setup[0]


def test_the_papers_size_is_asked_for_by_a_flag_or_by_its_encoder(cli, monkeypatch):
    brief.shorten(monkeypatch, seeds=1)
    data = brief.image_sets()
    flags = [f"--data={name}={path}" for name, path in data.items()]
    for flag, words in (((), "in place of"), (("--paper-size",), "a pretrained ResNet-50")):
        plan = cli("reproduce", "dynamics-hard-domino", "--plan", "--json", *flags, *flag).json
        assert words in plan["findings"][0]["setup"][0]
    data["resnet-50"] = brief.benchmarks()["resnet-50"]
    names = [claim.name for claim in GROUPS["images"] if "domino" in claim.name]
    for finding in reproduce(names, data=data):
        assert finding.reason is None
        assert "in place of" not in finding.setup[0]


def test_without_their_data_findings_are_not_run_and_say_why(cli):
    pytest.importorskip("transformers")
    found = cli("reproduce", "benchmarks", "dynamics-hard-domino", "--json").json["findings"]
    assert {(each["verdict"], len(each["measured"])) for each in found} == {("not run", 0)}
    reasons = {each["name"]: each["reason"] for each in found}
    assert "--data celeba=FOLDER" in reasons["pretraining-celeba"]
    assert "--download" in reasons["dynamics-hard-domino"]


def test_a_missing_extra_is_a_reason_and_not_an_error(monkeypatch):
    monkeypatch.setitem(conditions._MODULES, "torch", "a_module_that_is_absent")
    for finding in reproduce(["clones", "dynamics-domino"]):
        assert finding.verdict == "not run"
        assert 'pip install ".[torch]"' in finding.reason
        assert ("--data mnist" in finding.reason) == (finding.name == "dynamics-domino")


def test_digits_stand_in_for_missing_images_and_the_verdict_says_so(monkeypatch):
    pytest.importorskip("torch")
    brief.shorten(monkeypatch, seeds=1)
    finding = reproduce("grafts", out="out")["grafts"]
    assert finding.stand_in
    assert "in place of CIFAR" in finding.setup[0]
    assert "(quick, on stand-in data)" in Path("out/findings.md").read_text(encoding="utf-8")


def test_the_time_and_each_rule_are_told_before_the_run_and_the_files_agree(cli):
    outcome = cli("reproduce", "gradient-gap", "--quick", "--json")
    told = [line.split()[0] for line in outcome.err.splitlines() if line]
    assert told == [
        "To",
        "gradient-gap",
        *["Rule."] * 3,
        "Setup.",
        "Study",
        *["Ours."] * 3,
        "Verdict:",
    ]
    (finding,) = outcome.json["findings"]
    assert finding["verdict"] == "holds"
    folder = Path(outcome.json["directory"])
    assert sl.load_findings(folder)["gradient-gap"].to_dict() == finding
    values = pd.read_csv(folder / "findings.csv")["value"]
    assert values.tolist() == pytest.approx([each["value"] for each in finding["measured"]])
    assert "data:image/png" in (folder / "report.html").read_text(encoding="utf-8")


def test_a_quick_run_refutes_nothing(cli, monkeypatch):
    brief.shorten(monkeypatch, seeds=3)
    outcome = cli(
        "reproduce", "dynamics-parity", "gradient-gap-growth", "--quick", "-q", "--jobs=1"
    )
    assert (outcome.code, outcome.err) == (0, "")
    assert "Of 2 claims, 1 holds, 1 is inconclusive." in outcome.out
    assert "To decide it: the full run." in outcome.out


def test_the_plan_runs_and_writes_nothing(cli):
    plan = cli("reproduce", "r1", "--plan", "--json", "--jobs", "2", "--out", "out").json
    assert plan["runs"] == 30 * (5 + 8) + 100 * 5 + 20 * 6 + 70 * 2 + (220 + 120) * 3 + 10
    assert all(each["rules"] and each["verdict"] == "not run" for each in plan["findings"])
    assert not Path("out").exists()


def test_a_stop_loses_no_run_and_the_study_is_an_ordinary_sweep(monkeypatch, capsys):
    brief.shorten(monkeypatch, seeds=3)
    keep, kept = sweep_store.keep_run, []

    def keep_two(*arguments, **options):
        if len(kept) == 2:
            raise KeyboardInterrupt
        kept.append(keep(*arguments, **options))
        return kept[-1]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(sweep_store, "keep_run", keep_two)
        reproduce("retention-weak", out="out")
    resumed = reproduce("retention-weak", out="out", progress=True)["retention-weak"]
    assert "To do: 4 runs" in capsys.readouterr().err
    whole = reproduce("retention-weak")["retention-weak"]
    assert repr(resumed.measured) == repr(whole.measured)
    assert sl.load_sweep(Path("out", resumed.studies[0])).counts == {"done": 3}


@pytest.mark.parametrize(("failing", "verdict"), [({1}, "inconclusive"), ({0, 1, 2}, "not run")])
def test_failed_runs_leave_a_claim_undecided(monkeypatch, failing, verdict):
    brief.shorten(monkeypatch, seeds=3)
    make = work._runner
    monkeypatch.setattr(work, "_runner", lambda r: 1 / 0 if r.table["seed"] in failing else make(r))
    finding = reproduce("dynamics-staircase")["dynamics-staircase"]
    assert (finding.verdict, finding.measured) == (verdict, [])
    assert finding.reason.startswith(f"{len(failing)} of its 3 runs failed. ZeroDivisionError")


def test_workers_measure_the_runs_as_the_caller_would(monkeypatch):
    brief.shorten(monkeypatch, seeds=2)
    on_workers = sl.reproduce("retention-strong", quick=True, jobs=2, out="out")
    here = reproduce("retention-strong", out="out")
    assert any("weight" in each.quantity for each in here["retention-strong"].measured)
    assert repr(on_workers["retention-strong"].measured) == repr(here["retention-strong"].measured)


def test_files_are_measured_in_the_local_processes_and_never_by_a_users_executor():
    with workers.SharedExecutor(workers.ExecutorConfig(jobs=1)) as shared:
        assert shared.map_paths(lambda _: os.getpid(), [Path()]) != [os.getpid()]
        with pytest.raises(WorkerDied):
            shared.map_paths(lambda _: os._exit(1), [Path()])
    closed = ThreadPoolExecutor(1)
    closed.shutdown()
    with workers.SharedExecutor(workers.ExecutorConfig(executor=closed)) as shared:
        assert shared.map_paths(str, [Path("a")]) == ["a"]


def test_a_worker_that_dies_while_it_measures_leaves_the_claim_undecided(monkeypatch):
    def die(*_):
        raise WorkerDied("its process crashed.")

    brief.shorten(monkeypatch, seeds=1)
    monkeypatch.setattr(workers.SharedExecutor, "map_paths", die)
    finding = reproduce("retention-strong")["retention-strong"]
    assert finding.verdict == "not run"
    assert "its process crashed" in finding.reason


def test_a_folder_gathers_findings_and_keeps_the_fuller_result():
    shutil.copytree(SAMPLE, "out")
    with pytest.warns(UserWarning, match="keeps the folder's fuller results of perceptron"):
        now = reproduce(["perceptron", "pretraining-celeba"], out="out")
    kept = sl.load_findings("out")
    assert now["perceptron"].quick
    assert ("perceptron" in now, "clones" in now) == (True, False)
    assert not kept["perceptron"].quick
    assert [finding.name for finding in kept] == [
        *("gradient-gap-growth", "perceptron", "waterbirds-strength", "pretraining-celeba")
    ]


def test_a_result_that_is_replaced_gets_a_new_figure(monkeypatch):
    reproduce("perceptron", out="out")
    quick = Path("out/figures/perceptron.png").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr("shortcutlab.findings.studies.QUICK_SEEDS", 2)
        reproduce("perceptron", out="out")
    reproduce("pretraining-celeba", out="out")
    assert Path("out/figures/perceptron.png").read_bytes() != quick


def test_another_kind_of_result_is_not_overwritten():
    shutil.copytree(SAMPLE.with_name("sweep-1"), "out")
    with pytest.raises(sl.InputError, match=r"other results, in sweep\.json"):
        reproduce("perceptron", out="out", overwrite=True)


def test_format_1_opens_and_draws():
    shutil.copytree(SAMPLE, "old")
    found = sl.load_findings("old")
    assert found["gradient-gap-growth"].verdict == "does not hold"
    assert found.table["finding"].value_counts().to_dict() == {
        "perceptron": 3,
        "gradient-gap-growth": 3,
        "waterbirds-strength": 1,
    }
    page = sl.report("old").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 2
    assert "Of 3 claims, 1 holds, 1 does not hold, 1 was not run." in page


def test_a_damaged_file_is_named():
    document = json.loads((SAMPLE / "findings.json").read_text())
    del document["findings"][0]["verdict"]
    Path("findings.json").write_text(json.dumps(document))
    with pytest.raises(sl.InputError, match=r"findings\.json is damaged"):
        sl.load_findings(".")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["perceptrn"], "Did you mean 'perceptron'"),
        (["--data", "somewhere"], "NAME=PATH"),
        (["--data", "waterbird=."], "Did you mean 'waterbirds'"),
        (["--data", "celeba=absent"], "no file or folder absent"),
        (["--data", "celeba=mine"], "list_attr_celeba"),
        (["--data", "cifar10=mine/report.html"], "report.html"),
        (["--data", "mnist-test=."], "without mnist"),
        (["--data", "mnist=.", "--data", "mnist=mine"], "twice"),
        (["--device", "cdua"], "cdua"),
        (["--jobs", "0"], "at least 1"),
        (["perceptron", "--out", "mine"], "already holds report.html"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(cli, arguments, cause):
    pytest.importorskip("transformers")
    Path("mine").mkdir()
    Path("mine/report.html").write_text("Mine.")
    outcome = cli("reproduce", *arguments)
    assert outcome.code == 2
    assert cause in outcome.err
    assert not Path("runs").exists()
    assert Path("mine/report.html").read_text() == "Mine."
