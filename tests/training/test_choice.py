"""Every flag against every recipe, with no training."""

import inspect
import shlex

import pytest
import typer

import pwcmoe
from pwcmoe import PwcmoeError
from pwcmoe.bundle.config import Config
from pwcmoe.cli import train as command
from pwcmoe.training import choice
from pwcmoe.training.choice import RECIPES, Request, choose
from tests.helpers import STORED

OLD = shlex.quote(str(STORED.with_name("format-2") / "default"))
ASKED_BY = {
    "classifier": "",
    "paper": "--preset paper",
    "station": f"--for-devices {OLD}",
    "private": "--epsilon 4",
    "federated": "--epsilon 4 --federated --user-column who",
    "pac": "--worlds 2",
    "reply": "--task reply",
    "pac_reply": "--task reply --worlds 2",
    "speech": "--task speech",
    "suggest": "--task suggest",
}
LABELLED = "classifier paper station private federated pac"
EVERY = " ".join(ASKED_BY)
# For each flag, the recipes that take it. `a>b` says that it turns a into b.
TAKEN_BY = {
    "--quick": EVERY,
    "--seed 1": EVERY,
    "--device cpu": EVERY,
    "--language en": EVERY,
    "--encoding cp1250": EVERY,
    "--text-column 1": EVERY,
    "--label-column 2": LABELLED,
    "--reply-column 2": "reply pac_reply",
    "--user-column who": "private federated pac",
    "--policy examples/policy.toml": f"{LABELLED} reply pac_reply",
    "--public text.txt": "classifier station private federated pac pac_reply suggest",
    "--asides text.txt": "classifier",
    "--unlabelled examples/queries.csv": "classifier",
    "--corrections examples/queries.csv": "classifier",
    "--out-of-scope other": LABELLED,
    "--station-encoder name": "classifier station private federated pac",
    "--language-model name": f"{LABELLED} reply pac_reply suggest",
    "--speech-model name": "speech",
    "--top-k 2": "classifier paper",
    "--gate a.py:B": "classifier paper",
    "--expert a.py:B": "classifier paper",
    "--loss a.py:B": "classifier paper",
    "--predictor a.py:B": "paper",
    "--preset paper": "classifier>paper paper",
    "--worlds 2": "classifier>pac pac reply>pac_reply pac_reply",
    f"--for-devices {OLD}": "classifier>station station",
    "--epsilon 4": "classifier>private private federated speech suggest",
    "--delta 1e-6": "private federated",
    "--method adam": "private federated",
    "--noise-multiplier 1": "speech suggest",
    "--federated": "federated",
    "--clipping two-pool": "federated",
    "--listen 127.0.0.1:0 --devices 2": "",
    "--tls-cert a.pem": "",
    "--tls-key a.pem": "",
    "--allow-plaintext": "",
}


@pytest.fixture
def chosen(monkeypatch, tmp_path):
    """Runs `train` with these flags up to where its work would begin, and gives the recipe."""

    class ChosenError(Exception):
        pass

    def stop(name, _):
        raise ChosenError(name)

    monkeypatch.setattr(choice, "require_packages", stop)
    (app := typer.Typer()).command()(command.train)
    parsed = typer.main.get_command(app)

    def run(flags, data="rows.csv"):
        try:
            parsed([data, "--out", str(tmp_path / "m"), *shlex.split(flags)], standalone_mode=False)
        except ChosenError as name:
            return str(name)

    return run


@pytest.mark.parametrize("recipe", ASKED_BY)
def test_a_flag_is_taken_or_else_refused_with_a_flag_named(recipe, chosen):
    assert chosen(ASKED_BY[recipe]) == recipe
    for flag, takers in TAKEN_BY.items():
        outcomes = {each.split(">")[0]: each.split(">")[-1] for each in takers.split()}
        flags = f"{ASKED_BY[recipe]} {flag}"
        if recipe in outcomes:
            assert chosen(flags) == outcomes[recipe], flag
            continue
        with pytest.raises(PwcmoeError) as refused:
            chosen(flags)
        # Of two flags that exclude each other, either may be named.
        names = [word for word in flags.split() if word.startswith("--")]
        assert any(name in str(refused.value) for name in names), flag


def test_the_matrix_has_every_recipe_and_every_flag():
    words = " ".join([*TAKEN_BY, *ASKED_BY.values()]).split()
    flags = {f"--{name.replace('_', '-')}" for name in inspect.signature(command.train).parameters}
    assert flags - {*words} == {"--context", "--data", "--out", "--config", "--private"}
    assert ASKED_BY.keys() == RECIPES.keys()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--epsilon 4 --unlabelled a.txt", "since the log would be outside the accounting"),
        ("--worlds 2 --unlabelled a.txt", "since the log would be outside the accounting"),
        ("--task speech --public a.txt", "--public does not go with --task speech; it needs"),
        ("--task speech --epsilon 4 --method adam", "--method does not go with --task speech"),
        ("--task suggest --epsilon 4 --federated --listen [::1]:0 --devices 2", "--listen does"),
        ("--epsilon 4 --federated --listen [::1]:0 --devices 2 --text-column 1", "list of labels"),
    ],
)
def test_a_refusal_says_why(chosen, flags, cause):
    with pytest.raises(PwcmoeError, match=cause):
        chosen(flags)


def test_what_needs_another_flag_is_taken_beside_it(chosen):
    listening = "--epsilon 4 --federated --listen 0.0.0.0:0 --devices 2 --allow-plaintext"
    assert chosen(listening) == "federated"
    assert chosen("--task speech --epsilon 4 --user-column who --federated") == "speech"


def test_a_named_data_set_has_no_columns_to_choose(chosen):
    with pytest.raises(PwcmoeError, match="--label-column is for a file"):
        chosen("--label-column 2", "banking77")


def test_a_variable_is_no_flag(chosen, monkeypatch):
    monkeypatch.setenv("PWCMOE_ALLOW_PLAINTEXT", "1")
    monkeypatch.setenv("PWCMOE_POLICY", "examples/policy.toml")
    assert [chosen(flags) for flags in ASKED_BY.values()] == list(ASKED_BY)


def test_every_key_of_the_config_is_read_by_some_recipe():
    read = set().union(*(recipe.reads for recipe in RECIPES.values()))
    shared = {"task", "language", "revisions", "min_steps", "epochs", "learning_rate"}
    assert Config.model_fields.keys() - read == shared


def test_a_stored_config_opens_and_its_unread_keys_are_named(tmp_path, caplog):
    (path := tmp_path / "all.toml").write_text("station_epochs = 3\nlora_rank = 4\nworlds = 0")
    assert choose(Request(data="rows.csv", config=path, quick=True))[1].station_epochs == 3
    assert caplog.messages == ["an ordinary classifier does not read the config's lora_rank"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"config": {"top_k": 2}, "worlds": 2}, "--top-k does not go with --worlds"),
        ({"config": {"task": "reply"}, "out_of_scope": "x"}, "--out-of-scope does not go"),
        ({"private": pwcmoe.PrivateTraining(epsilon=1, rows_per_step=2)}, "rows_per_step does"),
    ],
)
def test_a_program_is_refused_as_the_command_is_and_nothing_is_written(tmp_path, given, cause):
    with pytest.raises(PwcmoeError, match=cause):
        pwcmoe.train("rows.csv", tmp_path / "m", **given)
    assert not list(tmp_path.iterdir())
