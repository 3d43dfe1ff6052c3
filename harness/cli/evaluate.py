"""The `evaluate` command."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from harness.base.errors import InputError
from harness.base.settings import Settings, given_settings
from harness.cli import flags
from harness.cli.flags import TABLE, TRUST_MAPS, Listed, flag, path_argument, path_flag

_OF_NUMBERS = "Predictions of a number"
_OF_CLASSES = "Predictions of a class"
_GATE = "A gate"
_COMPARING = "Comparing, and failing in CI"


@flags.with_settings
def command(
    context: typer.Context,
    file: Annotated[Path, path_argument("Held-out inputs, targets and predictions.")],
    target: Annotated[
        list[str], flag("The observed values; several with commas.", "COLUMN", under=TABLE)
    ],
    features: flags.Features = None,
    groups: flags.Groups = None,
    time: flags.Time = None,
    encoding: flags.Encoding = None,
    mean: Annotated[
        Listed, flag("Predicted means, with --sd or --variance.", "COLUMN", under=_OF_NUMBERS)
    ] = None,
    sd: Annotated[
        Listed, flag("Predicted sds of y, noise included.", "COLUMN", under=_OF_NUMBERS)
    ] = None,
    variance: Annotated[
        Listed, flag("Predicted variances, noise included.", "COLUMN", under=_OF_NUMBERS)
    ] = None,
    draws: Annotated[
        Listed, flag("Draws of y, as columns or one a row.", "'PATTERN*'", under=_OF_NUMBERS)
    ] = None,
    low: Annotated[
        str | None, flag("Lower ends of intervals, such as lower_95.", "COLUMN", under=_OF_NUMBERS)
    ] = None,
    high: Annotated[str | None, flag("Their upper ends.", "COLUMN", under=_OF_NUMBERS)] = None,
    quantiles: Annotated[
        Listed, flag("Quantiles, named like q0.05.", "'PATTERN*'", under=_OF_NUMBERS)
    ] = None,
    probability: Annotated[
        str | None, flag("The probability of one class.", "COLUMN", under=_OF_CLASSES)
    ] = None,
    positive: Annotated[
        str | None, flag("The class that --probability is about.", "LABEL", under=_OF_CLASSES)
    ] = None,
    probabilities: Annotated[
        Listed, flag("One probability a class.", "'PATTERN*'", under=_OF_CLASSES)
    ] = None,
    logits: Annotated[Listed, flag("One logit a class.", "'PATTERN*'", under=_OF_CLASSES)] = None,
    gate: Annotated[
        Path | None, path_flag("Also learn a gate, and save it here.", "FILE", under=_GATE)
    ] = None,
    target_range: Annotated[
        str | None,
        flag("No quantile that the gate repairs leaves it, as in 0,", "LOW,HIGH", under=_GATE),
    ] = None,
    baseline: Annotated[
        Path | None,
        path_flag("Compare with this evaluation of the same rows.", "DIR", under=_COMPARING),
    ] = None,
    reference: Annotated[
        str | None, flag("A second model's predictions.", "MEAN,SD|'PATTERN*'", under=_COMPARING)
    ] = None,
    fail_on: Annotated[
        Listed,
        flag(
            "Exit with 1 on this outcome; several with commas.",
            "rejected|untrusted|worse",
            under=_COMPARING,
        ),
    ] = None,
    out: flags.Out = None,
    overwrite: flags.Overwrite = False,
    json: flags.Json = False,
    pdf: flags.Pdf = False,
    seed: Annotated[
        int,
        typer.Option(help="Seeds the randomised ranks.", metavar="N", rich_help_panel=TRUST_MAPS),
    ] = 0,
    **settings: Any,
) -> None:
    """Score a file of predictions, and map where they can be trusted.

    \b
    Examples:
      harness evaluate held_out.csv --target y --mean mean --sd sd
      harness evaluate held_out.csv --target y --probability p --gate my.gate
    """
    from harness.base.wording import storable
    from harness.results.comparisons.comparison import compare_rows
    from harness.results.storage.schema import MANIFEST
    from harness.tabular.forms import FILE_FORMS
    from harness.tabular.predictions import load_predictions
    from harness.workflows.command_line import command_line
    from harness.workflows.compare import row_scores
    from harness.workflows.evaluate.outcomes import failures, outcomes_in
    from harness.workflows.evaluate.saving import save_evaluation
    from harness.workflows.evaluate.scored_predictions import ScoredPredictions
    from harness.workflows.gate.building.target_range import range_in
    from harness.workflows.gate.storage import check_place
    from harness.workflows.needed_files import on_disk

    typed = flags.joined(context.params)
    form_flags = [name for form in FILE_FORMS for name in form.flags]
    columns = {name: typed[name] for name in ("target", *form_flags, "positive", "reference")}
    typed_settings = given_settings(settings)

    # Whatever is wrong with the flags is refused before the file is read.
    Settings(**typed_settings)
    outcomes = outcomes_in(typed["fail_on"], has_baseline=baseline is not None)
    if gate is not None:
        check_place(gate, file, overwrite=overwrite)
    elif target_range is not None:
        raise InputError("--target-range is for a gate's repair. Add --gate FILE, or drop it.")
    range_ends = None if target_range is None else range_in(target_range)
    old_scores = None if baseline is None else row_scores(baseline)

    predictions = load_predictions(
        file,
        features=flags.column_names(typed["features"]),
        groups=flags.column_names(typed["groups"]),
        time=time,
        level=typed_settings.get("level"),
        file_encoding=encoding,
        **columns,
    )
    files = on_disk(file, "data")
    if baseline is not None:
        files += on_disk(Path(baseline) / MANIFEST, "baseline")
    scored = ScoredPredictions(predictions, settings, seed)
    comparison = None if old_scores is None else compare_rows(old_scores, scored.row_scores())

    recorded_flags = {
        **columns,
        "features": typed["features"],
        "groups": typed["groups"],
        "time": time,
        "encoding": encoding,
        **typed_settings,
        "seed": seed or None,
        "gate": gate,
        "target_range": target_range,
        "baseline": baseline,
    }
    model_name = "model" if str(file) == "-" else storable(file.stem)  # - is the standard input
    folder = save_evaluation(
        scored,
        out,
        model_name,
        command_line("evaluate", recorded_flags, file),
        overwrite=overwrite,
        pdf=pdf,
        gate=gate,
        target_range=range_ends,
        comparison=comparison,
        files=files,
    )

    flags.show_folder(folder, json=json)
    if gate is not None:
        print(f"Gate: {gate}", file=sys.stderr)
    if failed := failures(outcomes, scored.verdict, comparison):
        print(f"Failed, as --fail-on asks: {'; '.join(failed)}.", file=sys.stderr)
        raise typer.Exit(1)
