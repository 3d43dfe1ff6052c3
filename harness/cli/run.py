"""The `run` command."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli import flags
from harness.cli.flags import OUTPUT, TABLE, Listed, flag, path_flag, switch

_WHAT = "What to run"
_NETWORK = "The network for your table"
_OWN = "Your own model or draws"
_EXECUTION = "Execution"


@flags.with_settings
def command(
    context: typer.Context,
    methods: Annotated[
        Listed,
        flag(
            "Names or files; options in brackets: 'nuts[draws=200],./my.py'.",
            "A,B",
            "all",
            under=_WHAT,
        ),
    ] = None,
    tasks: Annotated[
        Listed,
        flag(
            "Names or files: 'softplus[n_train=500]'.",
            "A,B",
            "the eleven default tasks",
            under=_WHAT,
        ),
    ] = None,
    repeats: Annotated[
        int | None,
        flag("Data sets or folds a task.", "N", "5, and more where undecided", under=_WHAT),
    ] = None,
    seed: Annotated[int | None, flag("Seeds the data and the fits.", "N", 0, under=_WHAT)] = None,
    study: Annotated[
        str | None, flag("A study; other flags override it.", "NAME|FILE.toml", under=_WHAT)
    ] = None,
    reference: Annotated[
        Listed,
        flag("Methods to measure distances to, where they run.", "A,B", "gp,nuts", under=_WHAT),
    ] = None,
    protocol: Annotated[
        Listed, flag("Learn in batches: online, or 'active[rule=variance]'.", "NAME", under=_WHAT)
    ] = None,
    data: Annotated[
        Path | None,
        path_flag(
            "A table to cross-validate on, or the JSON data of --model.", "FILE", under=TABLE
        ),
    ] = None,
    target: Annotated[
        Listed, flag("The column or columns of --data to predict.", "A,B", under=TABLE)
    ] = None,
    features: flags.Features = None,
    classes: Annotated[
        bool, switch("--classes", "The target's numbers are labels.", under=TABLE)
    ] = False,
    groups: flags.Groups = None,
    time: flags.Time = None,
    n_train: Annotated[
        Listed, flag("Training rows of --data; several with commas.", "N,M", "all", under=TABLE)
    ] = None,
    shift: Annotated[
        str | None,
        flag(
            "Keep the middle or top third of an input of --data from training, and score it too. "
            "Without a column, the repeats take the inputs in turn.",
            "gap|tail[:COLUMN]",
            under=TABLE,
        ),
    ] = None,
    no_hold_out: Annotated[
        bool, switch("--no-hold-out", "Train on all rows; compare only posteriors.", under=TABLE)
    ] = False,
    encoding: flags.Encoding = None,
    hidden: Annotated[
        Listed,
        flag(
            "Hidden units of the network for --data: 50, or 50x50.", "N,NxM", "none", under=_NETWORK
        ),
    ] = None,
    prior_sd: Annotated[
        Listed, flag("The prior sd of its weights.", "SD,SD", 1, under=_NETWORK)
    ] = None,
    noise: Annotated[
        Listed,
        flag("With 'learned', its noise depends on the input.", "KIND", "constant", under=_NETWORK),
    ] = None,
    model: Annotated[
        Listed,
        flag(
            "A NumPyro, Pyro or PyMC model of your own. Repeat it to compare several.",
            "FILE.py[:NAME]",
            "a network",
            under=_OWN,
        ),
    ] = None,
    draws: Annotated[
        Listed,
        flag(
            "Another engine's draws, scored beside nuts or --methods (which may be none). Repeat "
            "it for more; FILE may be a pattern. --reference NAME makes them the truth.",
            "NAME=FILE",
            under=_OWN,
        ),
    ] = None,
    out: flags.Out = None,
    overwrite: flags.Overwrite = False,
    full: flags.Full = False,
    json: flags.Json = False,
    pdf: flags.Pdf = False,
    keep_draws: Annotated[
        bool, switch("--keep-draws", "Store every fit's draws, for ArviZ.", under=OUTPUT)
    ] = False,
    keep_predictions: Annotated[
        bool, switch("--keep-predictions", "Store all predictions of a large run.", under=OUTPUT)
    ] = False,
    jobs: Annotated[
        int | None, flag("Worker processes.", "N", "one a core", under=_EXECUTION)
    ] = None,
    timeout: Annotated[
        float | None, flag("Limit on a fit with its predictions.", "SECONDS", under=_EXECUTION)
    ] = None,
    no_cache: Annotated[
        bool, switch("--no-cache", "Fit everything afresh.", under=_EXECUTION)
    ] = False,
    debug: Annotated[
        bool, switch("--debug", "Fit in this process, with tracebacks.", under=_EXECUTION)
    ] = False,
    scheduler: Annotated[
        str | None, flag("Run the fits on this Dask cluster.", "ADDRESS", under=_EXECUTION)
    ] = None,
    **settings: object,
) -> None:
    """Run methods on tasks, score them, and write tables and a report.

    \b
    Examples:
      harness run --methods 'nuts[draws=200],laplace' --tasks hinge,banana
      harness run --methods laplace,gp --data table.csv --target y
    """
    from harness.results.storage.schema import FAILED
    from harness.workflows.run.entry import run

    # Most flags are arguments of `run` as they stand.
    arguments = flags.joined(context.params)
    for name in ("json", "full", "no_cache", "no_hold_out"):
        del arguments[name]
    arguments.update(
        features=flags.column_names(arguments["features"]),
        groups=flags.column_names(arguments["groups"]),
        draws=draws,  # these two stay lists, since a file's name may hold a comma
        model=model,
        cache=not no_cache,
        hold_out=not no_hold_out,
    )
    results = run(**arguments)

    flags.show_folder(results.path, full=full, json=json)
    if results.fits["status"].isin(FAILED).any():
        raise typer.Exit(1)
