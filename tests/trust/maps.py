"""A trust map as the run folder would hold it, from arrays."""

from dataclasses import replace
from types import SimpleNamespace

from harness.base.feature import Feature
from harness.base.settings import Settings
from harness.results.trust.map_rows import map_rows
from harness.scoring.pipeline import score
from harness.trust.held_out import HeldOut


def map_tables(x, summary, features=None, partition=None, **settings):
    settings = Settings(**settings)
    features = features or [Feature(f"x{index}") for index in range(x.shape[1])]
    held_out = HeldOut.in_kd_regions(x, features, settings, summary)
    held_out = replace(held_out, partition=partition or held_out.partition)
    scored = score(summary, held_out, settings)
    rows = map_rows(scored, held_out, settings.level)
    return SimpleNamespace(
        metrics=scored.metrics,
        overall=rows["maps"][0],
        regions={name: [row[name] for row in rows["regions"]] for name in rows["regions"][0]},
        findings=rows["findings"],
    )
