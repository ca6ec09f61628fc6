"""Whole private runs, as a user makes them."""

import csv
import os
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest
import safetensors.numpy
import torch

from harness.processes import COMMAND, running, serving
from pwcmoe import Classifier, Options, PwcmoeError, Station
from pwcmoe.bundle.layout import SMALL_EDGE
from pwcmoe.bundle.store import Bundle
from pwcmoe.dp.journal import Journal, Run, open_journal
from pwcmoe.dp.population import Population, populate
from pwcmoe.dp.trainer import Trainer
from pwcmoe.training.private.task import Classification
from tests import toy
from tests.dp.bundles import pac_bundle, private_bundle
from tests.helpers import ALL, STORED
from tests.studies.reading import read

ROWS = toy.rows(600)
TEST = toy.rows(80, seed=1)


def accuracy(classifier, each=(Options(), ALL)):  # noqa: B008
    """The lowest under `each` of the options: by default, and with every word sent."""
    return min(
        sum(classifier.classify(text, options).label == label for text, label in TEST) / len(TEST)
        for options in each
    )


def trainer_of(rows, journal):
    task = Classification(rows.learner, rows.settings)
    return Trainer(task, populate(rows, rows.settings), rows.settings, journal)


@pytest.fixture(scope="module")
def trained(once, backbone):
    return private_bundle(once, backbone)


def test_a_private_bundle_is_served_and_used_like_any_other(trained, cli, toy_files):
    model = trained[0]
    assert Bundle(model).edge.kind == "small-classifier"
    with serving("--model", model) as (_, address), Classifier(model, station=address) as edge:
        assert edge.classify("i lost my card", ALL).answered_by == "station"
        assert accuracy(edge) > 0.9
    assert accuracy(Classifier(model, station=Station(model, device="torch-cpu"))) > 0.9
    assert accuracy(Classifier(model, offline=True)) > 0.7
    for study in ("evaluate", "audit"):
        assert cli(study, toy_files[1], "--model", model, "--queries", 30).status == 0


def test_the_end_of_a_request_is_not_taken_for_a_second_one(trained):
    edge = Classifier(trained[0], offline=True)
    assert max(len(edge.classify(text).requests) for text, _ in TEST) == 1


def test_the_manifest_states_the_guarantee_and_holds_nothing_exact_of_the_data(trained, cli):
    model, _, printed = trained
    (stored,) = cli("inspect", model, "--json").lines
    guarantee = stored["guarantee"]
    assert 7.9 < guarantee["epsilon"] <= 8
    assert (guarantee["delta"], guarantee["unit"]) == (1e-5, "record")
    assert [m["name"] for m in guarantee["training"]] == ["heads", "experts", "units"]
    assert stored["data"]["rows"] == guarantee["units"] == pytest.approx(609, abs=45)
    assert guarantee["measured"]["accuracy"] > 80
    assert stored["verdict"] is stored["data"]["sha256"] is stored["data"]["rows_mac"] is None
    assert "xylocarp" not in Bundle(model).codebook.words
    assert [path.name for path in model.parent.glob("model.*")] == []
    for text in (printed, " ".join(cli("inspect", model).out.split())):
        for fact in (
            "δ = 1e-05",
            f"about {guarantee['units']} records",
            "Opacus",
            "Taken as public: the labels",
        ):
            assert fact in text


def test_of_the_edge_only_the_head_and_the_merge_have_seen_a_private_row(trained, once, backbone):
    """The PAC bundle has the same labels and public text, and other rows."""
    models = trained[0], pac_bundle(once, backbone)
    private, public = (safetensors.numpy.load(Bundle(m).read(SMALL_EDGE)) for m in models)
    # Each recipe has its own constant here: a PAC edge is never sure enough to spare a call.
    assert (private.pop("sure_above"), public.pop("sure_above")) == (round(0.9 * 256), 256)
    differing = {name for name in public if not np.array_equal(private[name], public[name])}
    assert differing == {"head.weight", "head.bias", "head.scale", "trust"}


def test_inspect_leaves_a_public_codebook_to_the_json(trained, cli):
    model = trained[0]
    assert cli("inspect", model).out.endswith("from public text; --json lists them\n")
    assert cli("inspect", model, "--json").lines[0]["codebook"] == list(
        Bundle(model).codebook.words[1:]
    )


def test_the_same_command_again_does_not_spend_a_second_budget(trained, cli):
    model, flags, _ = trained
    assert cli("train", *flags, "--out", model).is_one_line_about("trained privately already")


def test_the_audit_attacks_the_bundle_its_recipe_and_a_control(trained, cli, tmp_path, browser):
    model, (data, _, _, _, public, *_), _ = trained
    flags = "--membership", "--public", public, "--json", "--out", tmp_path
    run = cli("audit", data, "--model", model, *flags)
    own, recipe, control = run.lines[0]["tables"]["membership"]
    assert "row_auc" in own
    assert control["canary_auc"]["low"] > 50
    assert recipe["canary_auc"]["value"] < control["canary_auc"]["value"] + 6
    finding = read(browser, tmp_path / "report.html").inner_text("h1 + p")
    assert f"right {own['row_auc']['value']:.1f}% of the time" in finding
    assert finding.endswith("ε = 8 is too loose for this audit to test.")


@pytest.mark.parametrize(
    "keys",
    [
        {"method": "adam"},
        {"federated": True, "local_steps": 2},
        {"federated": True, "clipping": "adaptive", "method": "adam"},
    ],
    ids=str,
)
def test_training_by_user_learns(hold, learner, keys):
    users = [str(row // 4) for row in range(len(ROWS))]
    holding = hold(ROWS, users, epsilon=8, steps=12, learning_rate=0.5, **keys)
    trainer = trainer_of(holding, Journal())
    trainer.run()
    test = hold(TEST).features
    right = [
        (sum(learner.logits(weights, test)).argmax(1) == test.labels).float().mean()
        for weights in (learner.first_weights(), trainer.weights)
    ]
    assert right[1] > max(right[0], 0.8)


def test_a_run_that_crashes_again_and_again_takes_each_step_at_most_once(
    hold, learner, tmp_path, monkeypatch
):
    released, counts, real = [], set(), Population.release
    path, holding = tmp_path / "checkpoint", hold(ROWS, epsilon=8, steps=12)

    def release(self, ask, mechanism):
        noisy = real(self, ask, mechanism)
        released.append(mechanism.name)
        if len(released) % 5 == 0:
            raise KeyboardInterrupt
        return noisy

    monkeypatch.setattr(Population, "release", release)
    crashes = 0
    while crashes == 0 or path.exists():
        try:
            with open_journal(path, Run(run="run")) as journal:
                trainer = trainer_of(holding, journal)
                counts.add(trainer.units)
                trainer.run()
        except KeyboardInterrupt:
            crashes += 1
    assert (crashes, len(counts)) == (6, 1)
    assert released == ["heads"] * 12 + ["merge"] * 20 + ["count"]
    assert not torch.equal(trainer.weights["station"], learner.first_weights()["station"])


def test_the_number_of_units_reaches_the_model_and_its_guarantee_only_with_noise(hold):
    rows = hold(ROWS, epsilon=1)
    trainers = [trainer_of(rows, Journal()) for _ in range(300)]
    counts = torch.tensor([trainer.guarantee("record", ()).units for trainer in trainers]).float()
    noise = trainers[0].schedule.count.noise_multiplier
    assert counts.mean() == pytest.approx(len(ROWS), abs=6 * noise / 300**0.5)
    assert counts.std() == pytest.approx(noise, rel=0.25)
    assert [trainer.expected_batch for trainer in trainers] == (counts / 2).tolist()


def test_inspect_gives_the_true_figure_for_a_bundle_with_an_exact_count(cli, trained):
    then = " ".join(cli("inspect", STORED / "private").out.split())
    assert "That count is exact" in then
    assert "ε of about 17.2 for replacing one record" in then
    assert "exact" not in cli("inspect", trained[0]).out


def test_a_journal_is_written_where_a_folder_cannot_be_opened(tmp_path, monkeypatch):
    real = os.open

    def as_on_windows(path, *arguments, **options):
        if os.path.isdir(path):
            raise PermissionError(13, "Permission denied")
        return real(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", as_on_windows)
        Journal(tmp_path / "journal").charge(3, {})
    assert Journal(tmp_path / "journal").charged == 3


def test_a_journal_that_is_foreign_or_damaged_stops_the_run(tmp_path):
    path = tmp_path / "checkpoint"

    def refused(cause):
        with pytest.raises(PwcmoeError, match=cause), open_journal(path, Run(run="this")):
            pass

    (journal := Journal(path)).take_up(Run(run="another"))
    journal.charge(3, {})
    refused("other settings")
    path.write_bytes(path.read_bytes()[:100])
    refused("damaged")
    assert path.exists()


def test_devices_in_processes_of_their_own_train_over_flower(tmp_path, backbone, pki):
    (labels := tmp_path / "labels.txt").write_text("\n".join(toy.INTENTS))
    (keys := tmp_path / "private.toml").write_text("steps = 4\nsample_rate = 1\nlearning_rate = 3")
    flags = ["--epsilon", 100, "--federated", "--clipping", "two-pool", "--private", keys]
    flags += [*toy.write_public_recipe(tmp_path, backbone), "--out", tmp_path / "model"]
    flags += ["--tls-cert", pki["station"]["tls_cert"], "--tls-key", pki["station"]["tls_key"]]
    command = [*COMMAND, "train", labels, *flags, "--listen", "127.0.0.1:0", "--devices", 3]
    shares = [ROWS[:100], ROWS[100:200], [("i lost my card", "no_such_label")]]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with running(command) as (trainer, address), ExitStack() as stack:
        devices = []
        for number, rows in enumerate(shares):
            data = toy.write_csv(tmp_path / f"device-{number}.csv", rows)
            join = [*COMMAND, "join", data, "--trainer", address, "--tls-ca", pki["ca"]["tls_cert"]]
            devices.append(stack.enter_context(subprocess.Popen(join, **pipes)))
            stack.callback(devices[-1].kill)
        printed = [process.communicate(timeout=240) for process in [*devices, trainer]]
    assert [process.returncode for process in [*devices, trainer]] == [0, 0, 2, 0], printed
    assert "asked 25 times" in printed[0][0]
    assert printed[2][1] == "error: the label 'no_such_label' is not one of the model's\n"
    assert "2 of 3 remain" in printed[3][1]
    guarantee = Bundle(tmp_path / "model").manifest.guarantee
    assert (guarantee.unit, guarantee.units) == ("user", pytest.approx(3, abs=6))
    assert Bundle(tmp_path / "model").edge.kind == "small-classifier"
    # No one can seed this noise, and two users do little against it. Chance is a quarter.
    assert accuracy(Classifier(tmp_path / "model"), [ALL]) > 0.45


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--delta 1e-6", "needs --epsilon"),
        ("--epsilon 0", "epsilon"),
        ("--epsilon nan", "epsilon"),
        ("--epsilon 1 --delta 0.5", "delta"),
        ("--epsilon 1 --method raptor", "method"),
        ("--epsilon 1 --clipping two-pool", "--federated"),
        ("--epsilon 1 --federated", "--user-column"),
        ("--epsilon 1 --user-column customer", "customer"),
        ("--epsilon 1 --user-column user --method role-aware", "one owner"),
        ("--epsilon 1 --preset paper", "default preset"),
        ("--epsilon 1 --task reply", "classify"),
        ("--epsilon 1 --public rows.csv", "both private and public"),
        ("--epsilon 1 --public nowhere.txt", "nowhere.txt"),
        ("--epsilon 1 --out-of-scope feess", "no row has the label 'feess'"),
        ("--worlds 2 --out-of-scope feess", "no row has the label 'feess'"),
        ("--user-column user", "needs --epsilon"),
        ("--epsilon 1 --listen 127.0.0.1:0 --devices 2", "--federated"),
        ("--epsilon 1 --federated --listen 0.0.0.0:0 --devices 2", "not loopback"),
    ],
)
def test_a_mistake_gets_one_line(cli, tmp_path, monkeypatch, flags, cause):
    monkeypatch.chdir(tmp_path)
    with open("rows.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [("text", "label", "user"), *((*r, n) for n, r in enumerate(TEST))]
        )
    assert cli("train", "rows.csv", "--out", "model", *flags.split()).is_one_line_about(cause)
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]
