"""The `run` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from harness.cli import flags
from harness.cli.flags import Listed, flag, path_flag


@flags.with_settings
def command(
    context: typer.Context,
    methods: Annotated[
        Listed,
        flag("Names or files; options in brackets: 'nuts[draws=200],./my.py'.", "A,B", "all"),
    ] = None,
    tasks: Annotated[
        Listed,
        flag("Names or files: 'softplus[n_train=500]'.", "A,B", "the eleven default tasks"),
    ] = None,
    study: Annotated[
        str | None, flag("A study; other flags override it.", "NAME|FILE.toml")
    ] = None,
    data: Annotated[
        Path | None, path_flag("A table to cross-validate on, or the JSON data of --model.", "FILE")
    ] = None,
    target: Annotated[Listed, flag("The column or columns of --data to predict.", "A,B")] = None,
    features: flags.Features = None,
    hidden: Annotated[
        Listed, flag("Hidden units of the network for --data: 50, or 50x50.", "N,NxM", "none")
    ] = None,
    prior_sd: Annotated[Listed, flag("The prior sd of its weights.", "SD,SD", 1)] = None,
    noise: Annotated[
        Listed, flag("With 'learned', its noise depends on the input.", "KIND", "constant")
    ] = None,
    model: Annotated[
        Listed,
        flag(
            "A NumPyro, Pyro or PyMC model of your own. Repeat it to compare several.",
            "FILE.py[:NAME]",
            "a network",
        ),
    ] = None,
    no_hold_out: Annotated[
        bool, typer.Option("--no-hold-out", help="Train on all rows; compare only posteriors.")
    ] = False,
    groups: flags.Groups = None,
    time: flags.Time = None,
    encoding: flags.Encoding = None,
    classes: Annotated[
        bool, typer.Option("--classes", help="The target's numbers are labels.")
    ] = False,
    n_train: Annotated[
        Listed, flag("Training rows of --data; several with commas.", "N,M", "all")
    ] = None,
    shift: Annotated[
        str | None,
        flag(
            "Keep the middle or top third of an input of --data from training, and score it too. "
            "Without a column, the repeats take the inputs in turn.",
            "gap|tail[:COLUMN]",
        ),
    ] = None,
    protocol: Annotated[
        Listed, flag("Learn in batches: online, or 'active[rule=variance]'.", "NAME")
    ] = None,
    repeats: Annotated[int | None, flag("Data sets or folds a task.", "N", 5)] = None,
    seed: Annotated[int | None, flag("Seeds the data and the fits.", "N", "0")] = None,
    reference: Annotated[
        Listed, flag("Methods to measure distances to, where they run.", "A,B", "gp,nuts")
    ] = None,
    draws: Annotated[
        Listed,
        flag(
            "Another engine's draws, scored beside nuts or --methods (which may be none). Repeat "
            "it for more; FILE may be a pattern. --reference NAME makes them the truth.",
            "NAME=FILE",
        ),
    ] = None,
    keep_draws: Annotated[
        bool, typer.Option("--keep-draws", help="Store every fit's draws, for ArviZ.")
    ] = False,
    out: flags.Out = None,
    overwrite: flags.Overwrite = False,
    pdf: flags.Pdf = False,
    full: flags.Full = False,
    json: flags.Json = False,
    jobs: Annotated[int | None, flag("Worker processes.", "N", "one a core")] = None,
    timeout: Annotated[
        float | None, flag("Limit on a fit with its predictions.", "SECONDS")
    ] = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Fit everything afresh.")] = False,
    debug: Annotated[
        bool, typer.Option("--debug", help="Fit in this process, with tracebacks.")
    ] = False,
    scheduler: Annotated[str | None, flag("Run the fits on this Dask cluster.", "ADDRESS")] = None,
    **settings: Any,
) -> None:
    """Run methods on tasks, score them, and write tables and a report."""
    from harness.results.storage.schema import FAILED
    from harness.workflows.run.entry import run

    given = flags.joined(context.params)
    del given["json"], given["full"]
    given |= {"draws": draws, "model": model}  # a file's name may hold a comma
    for name in ("features", "groups"):
        given[name] = flags.column_names(given[name])
    results = run(cache=not given.pop("no_cache"), hold_out=not given.pop("no_hold_out"), **given)
    flags.show_folder(results.path, full=full, json=json)
    if results.fits["status"].isin(FAILED).any():
        raise typer.Exit(1)
