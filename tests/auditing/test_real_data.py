import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_repair_lifts_the_worst_group_of_adult(real_data):
    fix = runpy.run_path(str(EXAMPLES / "repair_adult.py"))["main"](real_data)
    assert fix.before["worst_group_accuracy"] < 0.6
    assert fix.after["worst_group_accuracy"] >= 0.74


def test_a_cnn_on_real_dominoes_is_tracked_audited_and_repaired(real_data):
    main = runpy.run_path(str(EXAMPLES / "track_and_repair_domino.py"))["main"]
    before, after = main(
        real_data / "cifar10_train_20k.npz", real_data / "mnist_test.npz", epochs=1
    )
    assert after - before >= 0.2
