"""`train`, `join` and `train-ner`: make a model."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from pwcmoe.cli import flags
from pwcmoe.cli.inspect import guarantee
from pwcmoe.display import printable


def _private(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel="Protecting the training data")


def _research(text: str) -> Any:
    return Option(help=text, rich_help_panel="Changing the model")


def _flower(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel="Real devices, over Flower")


def train(
    context: Context,
    data: Annotated[
        list[str],
        Argument(
            help="banking77, clinc150, or a file of queries, dialogues, clips or messages. Or a "
            "Rasa project, or an export of LUIS, Alexa, Dialogflow, Lex or Snips, zipped or not. "
            "Labelled queries may be in several files, or a folder of them. "
            "With --listen, a text file with a label on each line."
        ),
    ],
    out: Annotated[
        Path | None,
        Option(help="The folder; models/PRESET by default, or models/speech or models/suggest."),
    ] = None,
    preset: Annotated[str, Option(help="default or paper.")] = "default",
    config: Annotated[Path | None, Option(help="A TOML file of values to change.")] = None,
    quick: Annotated[bool, Option("--quick", help="A short schedule, for a first look.")] = False,
    unlabelled: Annotated[
        Path | None, Option(help="A log of your users' queries to learn from. It needs no labels.")
    ] = None,
    corrections: Annotated[
        Path | None, Option(help="Labelled rows that must come out right, with their paraphrases.")
    ] = None,
    policy: flags.PolicyFile = None,
    for_devices: Annotated[
        Path | None, Option(help="Keep this bundle's contract and edge, and train only a station.")
    ] = None,
    station_encoder: Annotated[
        str | None, Option(help="A Hugging Face encoder for the station; the backbone by default.")
    ] = None,
    language: Annotated[str | None, Option(help="The text's: en, the default, de or es.")] = None,
    out_of_scope: Annotated[
        str | None, Option(help="The label of the rows that fit no intent. It is always unsure.")
    ] = None,
    task: Annotated[
        str | None, Option(help="classify, the default, reply, speech or suggest.")
    ] = None,
    language_model: flags.LanguageModel = None,
    speech_model: Annotated[
        str | None, Option(help="The speech model to tune, by name or folder.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Seeds all but a guarantee's noise.")] = 0,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    top_k: Annotated[int | None, _research("How many experts a token uses; 1 by default.")] = None,
    gate: Annotated[str | None, _research("Your own gate, as FILE.py:NAME.")] = None,
    expert: Annotated[str | None, _research("Your own expert.")] = None,
    predictor: Annotated[str | None, _research("Your own importance predictor.")] = None,
    loss: Annotated[str | None, _research("Your own loss, which is added to ours.")] = None,
    epsilon: Annotated[float | None, _private("Train with differential privacy.")] = None,
    noise_multiplier: Annotated[
        float | None, _private("For speech and suggest: fix the noise, and report its ε.")
    ] = None,
    delta: Annotated[float | None, _private("1e-5 by default.")] = None,
    method: Annotated[str | None, _private("heads, the default, adam or role-aware.")] = None,
    federated: Annotated[bool, _private("Each user is a device.", "--federated")] = False,
    clipping: Annotated[str | None, _private("flat, per-layer, adaptive or two-pool.")] = None,
    private: Annotated[Path | None, _private("A TOML file of these and further keys.")] = None,
    worlds: Annotated[int | None, _private("Train this many worlds, for PAC serving.")] = None,
    public: flags.Public = None,
    asides: Annotated[
        Path | None,
        Option(
            help="Sentences that your users write beside a request, on any subject, one a line."
        ),
    ] = None,
    listen: Annotated[str | None, _flower("HOST:PORT for devices to `join`.")] = None,
    devices: Annotated[int | None, _flower("How many devices to wait for.")] = None,
    allow_plaintext: flags.AllowPlaintext = False,
    tls_cert: Annotated[Path | None, _flower("The trainer's PEM certificate.")] = None,
    tls_key: Annotated[Path | None, _flower("Its private key.")] = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    reply_column: flags.ReplyColumn = None,
    user_column: flags.UserColumn = None,
    encoding: flags.Encoding = None,
) -> None:
    """Train a bundle. Run the same command again to resume an interrupted run."""
    import pwcmoe
    from pwcmoe.bundle.config import DEVICE_TASKS
    from pwcmoe.settings import read_toml

    def is_typed(name: str) -> bool:
        """A variable is set for every command, and so asks nothing of this one."""
        source = context.get_parameter_source(name)
        return source is not None and source.name == "COMMANDLINE"

    given = {"epsilon": epsilon, "noise_multiplier": noise_multiplier, "delta": delta}
    privacy = given | {"method": method, "clipping": clipping, "federated": federated}
    values = read_toml(private) if private else {}
    values |= {name: value for name, value in privacy.items() if is_typed(name)}
    for name in filter(is_typed, (*privacy, "private")):
        if not values.keys() & {"epsilon", "noise_multiplier"}:
            raise pwcmoe.PwcmoeError(f"--{name} needs --epsilon")
    if clipping is not None and not values.get("federated"):
        raise pwcmoe.PwcmoeError("--clipping needs --federated")
    if (listen is None) != (devices is None):
        raise pwcmoe.PwcmoeError("--listen and --devices go together")
    for name in filter(is_typed, ("tls_cert", "tls_key", "allow_plaintext")):
        if listen is None:
            raise pwcmoe.PwcmoeError(f"--{name.replace('_', '-')} needs --listen")
    if (
        not is_typed("policy")
        and (task or (config and read_toml(config).get("task"))) in DEVICE_TASKS
    ):
        policy = None
    remote = None
    if listen is not None and devices is not None:
        security = pwcmoe.Security(tls_cert=tls_cert, tls_key=tls_key)
        remote = pwcmoe.RemoteDevices(listen, devices, security, allow_plaintext)
    if for_devices is not None and out is None:
        raise pwcmoe.PwcmoeError("--for-devices needs --out, which may be the same folder")
    out = out or Path("models", task if task in DEVICE_TASKS else preset)
    manifest = pwcmoe.train(
        data,
        out,
        task=task,
        preset=preset,
        config=config,
        quick=quick,
        policy=policy,
        form=flags.file_format(
            text_column, label_column, encoding, reply=reply_column, user=user_column
        ),
        seed=seed,
        device=device,
        language_model=language_model,
        worlds=worlds,
        private=pwcmoe.PrivateTraining.parse(values, str(private or "train")) if values else None,
        devices=remote,
        public=public,
        asides=asides,
        unlabelled=unlabelled,
        corrections=corrections,
        for_devices=for_devices,
        station_encoder=station_encoder,
        out_of_scope=out_of_scope,
        language=language,
        speech_model=speech_model,
        top_k=top_k,
        gate=gate,
        expert=expert,
        predictor=predictor,
        loss=loss,
    )
    summary = manifest.verdict or f"Privacy guarantee: {guarantee(manifest)}"
    revision = f", revision {manifest.revision}" if manifest.revision else ""
    print(printable(f"Wrote {out} ({manifest.fingerprint}){revision}."))
    print(printable(str(summary)))
    for line in manifest.corrected.lines() if manifest.corrected else ():
        print(printable(line))


def join(
    data: Annotated[Path, Argument(help="This device's labelled queries: one user's.")],
    trainer: Annotated[str, Option(help="The HOST:PORT of `train --listen`.")],
    policy: flags.PolicyFile = None,
    tls_ca: Annotated[Path | None, Option(help="Who signed the trainer's certificate.")] = None,
    allow_plaintext: flags.AllowPlaintext = False,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    encoding: flags.Encoding = None,
) -> None:
    """Take part in federated training as one device. Its rows stay here."""
    from pwcmoe import Security, extras
    from pwcmoe.data.datasets import load_examples

    extras.require("flower", "joining")
    examples = load_examples(data, "train", flags.file_format(text_column, label_column, encoding))
    from pwcmoe.dp.flower import take_part
    from pwcmoe.training.private.federated import own_rows

    set_up = partial(own_rows, examples, flags.policy(policy))
    answered = take_part(set_up, trainer, Security(tls_ca=tls_ca), allow_plaintext)
    print(f"Training is over. This device was asked {answered} times.")


def train_ner(
    spans: Annotated[list[Path], Argument(help="JSON Lines files with their names marked.")],
    out: Annotated[Path, Option(help='The folder; a policy names it as ner = "builtin:FOLDER".')],
    plain: Annotated[
        list[str] | None,
        Option(help="Ordinary texts; for English, banking77 and clinc150 by default."),
    ] = None,
    language: Annotated[str, Option(help="The texts' language: en, de or es.")] = "en",
    sentences: Annotated[int, Option(min=1, help="How many to generate.")] = 120_000,
    seed: flags.Seed = 0,
) -> None:
    """Train the detector of names, places and addresses."""
    from pwcmoe import extras

    extras.require("train", "training a tagger")
    from pwcmoe.training.recipes.tagger import Tagger

    Tagger(
        spans=spans, plain=plain or (), out=out, language=language, sentences=sentences, seed=seed
    ).train()
    print(printable(f"Wrote {out}."))
