"""The commands that study a model, and report."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pwcmoe import extras
from pwcmoe.cli import flags, output
from pwcmoe.display import printable

_Workers = Annotated[int | None, Option(help="Local processes; one for each core by default.")]
_Cluster = Annotated[str | None, Option(help="Run on the Dask scheduler at this address.")]
_Trace = Annotated[Path | None, Option(help="Replay a measured SNR or capacity trace.")]
_LinkModel = Annotated[str | None, Option(help="Your own link, as FILE.py:NAME.")]
_Interval = Annotated[float, Option(help="The mean time between one device's queries.")]
_Distinct = Annotated[int, Option(help="How many of the data's rows to draw queries from.")]
_Asides = Annotated[
    Path | None,
    Option(help="Your own sentences to put beside the queries: JSON Lines with marked spans."),
]
_Files = Annotated[
    list[str] | None,
    Argument(help="banking77, clinc150 or files; by default the set that trained the model."),
]
_SCHEDULERS = "round-robin, proportional-fair, importance or FILE.py:NAME"


def evaluate(
    data: _Files = None,
    model: flags.Model = None,
    policy: flags.PolicyFile = None,
    replace_policy: flags.ReplacePolicy = False,
    training: flags.Training = None,
    other: Annotated[str | None, Option(help="Another data set to test the predictor on.")] = None,
    asides: _Asides = None,
    held_out: Annotated[
        bool, Option("--held-out", help="Use the validation rows of the model's training data.")
    ] = False,
    queries: flags.Sample = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
    out: flags.Out = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    reply_column: flags.ReplyColumn = None,
    encoding: flags.Encoding = None,
) -> None:
    """Measure labels or replies against the budget, beside the baselines."""
    extras.require("studies", "pwcmoe evaluate")
    import pwcmoe
    from pwcmoe.studies.accuracy import report_files

    _check_out(out, report_files(model))
    report = pwcmoe.evaluate(
        _one_or_more(data),
        model=model,
        policy=flags.policy(policy, replace_policy),
        form=flags.file_format(text_column, label_column, encoding, reply=reply_column),
        training=training,
        other=other,
        asides=asides,
        held_out=held_out,
        queries=queries,
        seed=seed,
    )
    output.print_report(report, as_json, out)


def audit(
    data: _Files = None,
    model: flags.Model = None,
    policy: flags.PolicyFile = None,
    replace_policy: flags.ReplacePolicy = False,
    detectors_only: flags.DetectorsOnly = False,
    membership: Annotated[
        bool, Option("--membership", help="Attack the training rows, which DATA then names.")
    ] = False,
    public: flags.Public = None,
    user_column: flags.UserColumn = None,
    asides: _Asides = None,
    send: flags.Send = "needed",
    max_tokens: flags.MaxTokens = None,
    max_bytes: flags.MaxBytes = None,
    queries: flags.Sample = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
    out: flags.Out = None,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    encoding: flags.Encoding = None,
) -> None:
    """Measure what leaves the device. DATA may also be JSON Lines with marked spans."""
    if membership:
        extras.require("private", "the membership audit")
    extras.require("studies", "pwcmoe audit")
    import pwcmoe
    from pwcmoe.studies.audit.run import report_files

    _check_out(out, ["membership.csv"] if membership else report_files(detectors_only))
    rules = flags.policy(policy, replace_policy)
    form = flags.file_format(text_column, label_column, encoding, user=user_column)
    if membership:
        report = pwcmoe.audit_membership(
            _one_or_more(data), model=model, policy=rules, form=form, public=public, seed=seed
        )
    else:
        report = pwcmoe.audit(
            _one_or_more(data),
            model=model,
            policy=rules,
            form=form,
            options=pwcmoe.Options(send=send, max_tokens=max_tokens, max_bytes=max_bytes),
            asides=asides,
            detectors_only=detectors_only,
            queries=queries,
            seed=seed,
        )
    output.print_report(report, as_json, out)


def review(
    file: Annotated[Path, Argument(help="A log of queries. Some or all of them may have labels.")],
    model: flags.Model = None,
    out: Annotated[Path, Option(help="The folder for to_label.csv and report.html.")] = Path(
        "out/review"
    ),
    count: Annotated[int, Option(min=1, help="How many rows to choose.")] = 100,
    training: Annotated[
        list[str] | None, Option(help="A file or folder that trained the model, once for each.")
    ] = None,
    policy: flags.PolicyFile = None,
    seed: flags.Seed = 0,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    as_json: flags.Json = False,
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    encoding: flags.Encoding = None,
) -> None:
    """Choose the queries most worth a label, and find what is amiss in the labels."""
    extras.require("train", "pwcmoe review")
    import pwcmoe
    from pwcmoe.data.sheets import SHEET
    from pwcmoe.studies.report import PAGE

    report = pwcmoe.review(
        file,
        out=out,
        model=model,
        count=count,
        training=training or None,
        policy=flags.policy(policy),
        form=flags.file_format(text_column, label_column, encoding),
        seed=seed,
        device=device,
    )
    if as_json:
        output.print_json(report.to_json())
    else:
        print(printable(report.summary))
        print(printable(f"Wrote {out / SHEET} and {out / PAGE}."))


def sweep(
    data: flags.Data = None,
    models: flags.Models = None,
    over: Annotated[
        list[str] | None,
        Option(
            help="tokens, bytes, bandwidth, snr, distance, devices or lambda, once for each, "
            "with values if you like: distance=500,1000. By default tokens and distance."
        ),
    ] = None,
    select: Annotated[
        list[str] | None,
        Option(help="importance, random or FILE.py:NAME; the first two by default."),
    ] = None,
    send: flags.Send = "all",
    link: flags.Link = None,
    link_model: _LinkModel = None,
    scheduler: Annotated[str, Option(help=f"{_SCHEDULERS}.")] = "round-robin",
    query_interval_s: _Interval = 30,
    deadline_ms: flags.DeadlineMs = None,
    skip_above: flags.SkipAbove = None,
    rows: _Distinct = 1500,
    policy: flags.PolicyFile = None,
    replace_policy: flags.ReplacePolicy = False,
    training: flags.Training = None,
    seed: flags.Seed = 0,
    workers: _Workers = None,
    cluster: _Cluster = None,
    allow_plaintext: flags.AllowPlaintext = False,
    run_parts: Annotated[
        bool, Option("--run-parts", help="Let lambda run the plug-ins that trained the model.")
    ] = False,
    as_json: flags.Json = False,
    out: Annotated[Path, Option(help="The report's folder. A run resumes from it.")] = Path(
        "out/sweep"
    ),
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    encoding: flags.Encoding = None,
) -> None:
    """Plot accuracy against a budget, the link or the load of a cell."""
    extras.require("studies", "pwcmoe sweep")
    import pwcmoe
    from pwcmoe.studies.axes import parse_axes
    from pwcmoe.studies.sweep import report_files

    axes = parse_axes(over or ["tokens", "distance"])
    _check_out(out, report_files(axes))
    profile = pwcmoe.LinkProfile.load(link or "paper")
    deadline_ms = flags.deadline_ms(deadline_ms, profile)
    report = pwcmoe.sweep(
        data,
        out=out,
        models=models or [None],
        over=axes,
        select=select or ("importance", "random"),
        send=send,
        link=profile,
        link_model=link_model,
        scheduler=scheduler,
        cell=pwcmoe.CellSettings.parse(
            {"query_interval_s": query_interval_s, "deadline_ms": deadline_ms}, "sweep"
        ),
        skip_above=skip_above,
        rows=rows,
        policy=flags.policy(policy, replace_policy),
        form=flags.file_format(text_column, label_column, encoding),
        training=training,
        seed=seed,
        workers=workers,
        cluster=cluster,
        allow_plaintext=allow_plaintext,
        run_parts=run_parts,
    )
    output.print_report(report, as_json, out)


def reproduce(
    out: Annotated[
        Path, Option(help="The folder for the report and its models. A run resumes from it.")
    ] = Path("out/paper"),
    quick: Annotated[bool, Option("--quick", help="Fewer rows, for a first look.")] = False,
    workers: _Workers = None,
    as_json: flags.Json = False,
) -> None:
    """Train the paper's model on three seeds, and draw its results beside the published ones."""
    extras.require("train", "pwcmoe reproduce")
    import pwcmoe
    from pwcmoe.studies.paper.report import REPORT_FILES

    _check_out(out, REPORT_FILES)
    output.print_report(pwcmoe.reproduce(out, quick=quick, workers=workers), as_json, out)


def simulate(
    data: flags.Data = None,
    model: flags.Model = None,
    devices: Annotated[int, Option(help="How many share the cell.")] = 100,
    queries: Annotated[int, Option(help="How many they ask in all.")] = 10_000,
    query_interval_s: _Interval = 30,
    link: flags.Link = None,
    trace: _Trace = None,
    link_model: _LinkModel = None,
    distance_m: Annotated[
        float | None, Option(help="Keep every device this far out, not all over the cell.")
    ] = None,
    scheduler: Annotated[
        list[str] | None, Option(help=f"{_SCHEDULERS}, once for each; round-robin by default.")
    ] = None,
    select: Annotated[str, Option(help="importance, random or FILE.py:NAME.")] = "importance",
    send: flags.Send = "needed",
    deadline_ms: flags.DeadlineMs = None,
    skip_above: flags.SkipAbove = None,
    station_ms: Annotated[float, Option(help="The station's time for a query.")] = 2,
    station_workers: Annotated[int, Option(help="How many it serves at once.")] = 1,
    rows: _Distinct = 1500,
    policy: flags.PolicyFile = None,
    replace_policy: flags.ReplacePolicy = False,
    training: flags.Training = None,
    seed: flags.Seed = 0,
    workers: _Workers = None,
    cluster: _Cluster = None,
    allow_plaintext: flags.AllowPlaintext = False,
    as_json: flags.Json = False,
    out: Annotated[Path, Option(help="The report's folder, which also caches answers.")] = Path(
        "out/cell"
    ),
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    encoding: flags.Encoding = None,
) -> None:
    """Simulate a whole cell: accuracy, latency, bytes, energy and fairness."""
    extras.require("studies", "pwcmoe simulate")
    import pwcmoe
    from pwcmoe.studies.simulate import report_files

    profile = pwcmoe.LinkProfile.load(link or "paper")
    _check_out(out, report_files(profile))
    cell = {
        "devices": devices,
        "queries": queries,
        "query_interval_s": query_interval_s,
        "deadline_ms": flags.deadline_ms(deadline_ms, profile),
        "station_ms": station_ms,
        "station_workers": station_workers,
        "roaming": distance_m is None,
    }
    report = pwcmoe.simulate(
        data,
        out=out,
        model=model,
        link=profile if distance_m is None else profile.replace(distance_m=distance_m),
        trace=trace,
        link_model=link_model,
        cell=pwcmoe.CellSettings.parse(cell, "simulate"),
        schedulers=scheduler or ["round-robin"],
        select=select,
        send=send,
        skip_above=skip_above,
        rows=rows,
        policy=flags.policy(policy, replace_policy),
        form=flags.file_format(text_column, label_column, encoding),
        training=training,
        seed=seed,
        workers=workers,
        cluster=cluster,
        allow_plaintext=allow_plaintext,
    )
    output.print_report(report, as_json, out)


def capacity(
    data: flags.Data = None,
    model: flags.Model = None,
    link: Annotated[
        str, Option(help="lorawan-eu868, lorawan-us915, lora or a TOML file.")
    ] = "lorawan-eu868",
    answered_percent: Annotated[
        float, Option(help="The share of the calls that the station must answer.")
    ] = 90,
    query_interval_s: _Interval = 3600,
    deadline_ms: Annotated[
        float, Option(help="How long to wait. Plain text may need several frames.")
    ] = 60_000,
    calls: Annotated[int, Option(help="How many to simulate for each size of cell.")] = 6000,
    rows: _Distinct = 1500,
    policy: flags.PolicyFile = None,
    replace_policy: flags.ReplacePolicy = False,
    seed: flags.Seed = 0,
    workers: _Workers = None,
    as_json: flags.Json = False,
    out: Annotated[Path, Option(help="The report's folder. A run resumes from it.")] = Path(
        "out/capacity"
    ),
    text_column: flags.TextColumn = None,
    label_column: flags.LabelColumn = None,
    encoding: flags.Encoding = None,
) -> None:
    """Find how many devices one LoRaWAN gateway serves, beside plain text."""
    extras.require("studies", "pwcmoe capacity")
    import pwcmoe
    from pwcmoe.studies.capacity import REPORT_FILES

    _check_out(out, REPORT_FILES)
    report = pwcmoe.capacity(
        data,
        out=out,
        model=model,
        link=pwcmoe.LinkProfile.load(link),
        answered_percent=answered_percent,
        query_interval_s=query_interval_s,
        deadline_ms=deadline_ms,
        calls=calls,
        rows=rows,
        policy=flags.policy(policy, replace_policy),
        form=flags.file_format(text_column, label_column, encoding),
        seed=seed,
        workers=workers,
    )
    output.print_report(report, as_json, out)


def _one_or_more(data: list[str] | None) -> str | list[str] | None:
    return data[0] if data and len(data) == 1 else data or None


def _check_out(out: Path | None, files: Iterable[str]) -> None:
    if out is not None:
        from pwcmoe.studies.report import check_destination

        check_destination(out, files)
