"""The `evaluate` command."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from harness.base.errors import InputError
from harness.base.settings import Settings, given_settings
from harness.cli import flags
from harness.cli.flags import Listed, flag, path_argument, path_flag


@flags.with_settings
def command(
    context: typer.Context,
    file: Annotated[Path, path_argument("Held-out inputs, targets and predictions.")],
    target: Annotated[list[str], flag("The observed values; several with commas.", "COLUMN")],
    mean: Annotated[Listed, flag("Predicted means, with --sd or --variance.", "COLUMN")] = None,
    sd: Annotated[Listed, flag("Predicted sds of y, noise included.", "COLUMN")] = None,
    variance: Annotated[Listed, flag("Predicted variances, noise included.", "COLUMN")] = None,
    draws: Annotated[Listed, flag("Draws of y, as columns or one a row.", "'PATTERN*'")] = None,
    low: Annotated[str | None, flag("Lower ends of intervals, such as lower_95.", "COLUMN")] = None,
    high: Annotated[str | None, flag("Their upper ends.", "COLUMN")] = None,
    quantiles: Annotated[Listed, flag("Quantiles, named like q0.05.", "'PATTERN*'")] = None,
    probability: Annotated[str | None, flag("The probability of one class.", "COLUMN")] = None,
    probabilities: Annotated[Listed, flag("One probability a class.", "'PATTERN*'")] = None,
    logits: Annotated[Listed, flag("One logit a class.", "'PATTERN*'")] = None,
    positive: Annotated[str | None, flag("The class that --probability is about.", "LABEL")] = None,
    reference: Annotated[
        str | None, flag("A second model's predictions.", "MEAN,SD|'PATTERN*'")
    ] = None,
    features: flags.Features = None,
    groups: flags.Groups = None,
    time: flags.Time = None,
    encoding: flags.Encoding = None,
    seed: Annotated[int, typer.Option(help="Seeds the randomised ranks.", metavar="N")] = 0,
    gate: Annotated[Path | None, path_flag("Also learn a gate, and save it here.", "FILE")] = None,
    target_range: Annotated[
        str | None, flag("No quantile that the gate repairs leaves it, as in 0,", "LOW,HIGH")
    ] = None,
    baseline: Annotated[
        Path | None, path_flag("Compare with this evaluation of the same rows.", "DIR")
    ] = None,
    fail_on: Annotated[
        Listed,
        flag("Exit with 1 on this outcome; several with commas.", "rejected|untrusted|worse"),
    ] = None,
    json: flags.Json = False,
    out: flags.Out = None,
    overwrite: flags.Overwrite = False,
    pdf: flags.Pdf = False,
    **settings: Any,
) -> None:
    """Score a file of predictions, and map where they can be trusted."""
    from harness.base.wording import storable
    from harness.results.comparisons.comparison import compare_rows
    from harness.tabular.forms import FILE_FORMS
    from harness.tabular.predictions import load_predictions
    from harness.workflows.command_line import command_line
    from harness.workflows.compare import row_scores
    from harness.workflows.evaluate.outcomes import failures, outcomes_in
    from harness.workflows.evaluate.saving import save_evaluation
    from harness.workflows.evaluate.scored_predictions import ScoredPredictions
    from harness.workflows.gate.building.target_range import range_in
    from harness.workflows.gate.storage import check_place

    typed = flags.joined(context.params)
    form_flags = [name for form in FILE_FORMS for name in form.flags]
    columns = {name: typed[name] for name in ("target", *form_flags, "positive", "reference")}
    asked = given_settings(settings)
    Settings(**asked)  # refuses a bad one before the file is read
    outcomes = outcomes_in(typed["fail_on"], has_baseline=baseline is not None)
    if gate is not None:
        check_place(gate, file, overwrite=overwrite)
    elif target_range is not None:
        raise InputError("--target-range is for a gate's repair. Add --gate FILE, or drop it.")
    ends = None if target_range is None else range_in(target_range)
    old = None if baseline is None else row_scores(baseline)
    given = load_predictions(
        file,
        features=flags.column_names(typed["features"]),
        groups=flags.column_names(typed["groups"]),
        time=time,
        level=asked.get("level"),
        file_encoding=encoding,
        **columns,
    )
    recorded = {
        **columns,
        "features": typed["features"],
        "groups": typed["groups"],
        "time": time,
        "encoding": encoding,
        **asked,
        "seed": seed or None,
        "gate": gate,
        "target_range": target_range,
        "baseline": baseline,
    }
    scored = ScoredPredictions(given, settings, seed)
    comparison = None if old is None else compare_rows(old, scored.row_scores())
    folder = save_evaluation(
        scored,
        out,
        "model" if str(file) == "-" else storable(file.stem),
        command_line("evaluate", recorded, file),
        overwrite=overwrite,
        pdf=pdf,
        gate=gate,
        target_range=ends,
        comparison=comparison,
    )
    flags.show_folder(folder, json=json)
    if gate is not None:
        print(f"Gate: {gate}", file=sys.stderr)
    if failed := failures(outcomes, scored.verdict, comparison):
        print(f"Failed, as --fail-on asks: {'; '.join(failed)}.", file=sys.stderr)
        raise typer.Exit(1)
