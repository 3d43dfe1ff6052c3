"""Prepare a task's `reference` once, for all the repeats and runs that share it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.base.archive import Archive
from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.records import Record
from harness.base.seeds import digest
from harness.base.wording import listed
from harness.core.model import LOG_DENSITY, Model
from harness.core.named_draws import probed, varies
from harness.core.posterior import Posterior
from harness.core.task import Task
from harness.execution.cache import Cache
from harness.execution.environment import code_digest, versions
from harness.execution.fits.fitting import problem_of
from harness.results.storage.schema import TruthRecord
from harness.scoring.accuracy.reference import Reference
from harness.workflows.run.preparing.reference_draws import ReferenceDraws

_ENOUGH_DRAWS = 1000  # effective ones, with which no error of the reference's nears the tolerance
_OUR_ROUNDING = 1e-12
_OTHERS_ROUNDING = 1e-5  # of draws in single precision, or written with six digits


@dataclass(frozen=True)
class PreparedReference:
    """A `Reference` that waits on disk.

    draws_digest: of the draws as they were given, which are part of the task's data.
    digest: of all that scoring reads of it.
    record, notes: for the task's entry in `run.json`.
    """

    path: Path
    draws_digest: str
    digest: str
    record: TruthRecord
    notes: list[str]

    def load(self) -> Reference:
        return Reference.from_bytes(self.path.read_bytes())


@dataclass(frozen=True, eq=False)
class ReferenceWithNotes(Record):
    """A reference as the cache holds it. The notes say what is not compared."""

    reference: Reference
    notes: list[str]


class References:
    """The references of one task's repeats, kept in `folder`. Equal ones are prepared once."""

    def __init__(self, folder: Path, cache: Cache) -> None:
        self._folder = folder
        self._cache = cache
        self._prepared: dict[str, PreparedReference] = {}

    def of(self, task: Task, posterior_digest: str) -> PreparedReference | None:
        """One repeat's reference, if any. `posterior_digest` covers its model and training rows."""
        if task.reference is None:
            return None
        if task.model.has_mirrored_modes:
            raise InputError(
                "A network with hidden layers has mirrored modes, so its weights cannot be "
                "compared with a reference's. Leave out reference."
            )
        draws = ReferenceDraws(task.reference, task.model)
        key = digest(draws.identity(), posterior_digest)
        if key not in self._prepared:
            self._prepared[key] = self._prepare(draws, task, posterior_digest)
        return self._prepared[key]

    def _prepare(
        self, draws: ReferenceDraws, task: Task, posterior_digest: str
    ) -> PreparedReference:
        """Reduce the draws to a `Reference`, or take that from the cache, and put it on disk."""
        digests = []
        for batch in draws.batches():
            digests.append(Archive({"chains": batch.chains}, {"draws": batch.values}).digest())
        if len(set(digests)) < len(digests):
            raise InputError("reference(rng, n) gives the same draws each time. Draw from rng.")

        software = (code_digest(__name__), versions())
        key = digest("reference", digests, draws.is_exact, posterior_digest, *software)
        if entry := self._cache.get(key, ReferenceWithNotes):
            _, found = entry
        else:
            draws.check()
            found = _summarised(draws, task)
            self._cache.put(key, found.to_bytes())

        reference = found.reference
        path = self._folder / f"{len(self._prepared)}.reference"
        path.write_bytes(reference.to_bytes())
        return PreparedReference(
            path=path,
            draws_digest=digest(digests),
            digest=reference.digest(),
            record=_record(reference, is_exact=draws.is_exact),
            notes=[*draws.notes, *found.notes],
        )


def record_over_repeats(references: Sequence[PreparedReference]) -> TruthRecord:
    """One record for all repeats: the fewest draws of any, and the means and sds on average."""
    records = [reference.record for reference in references]
    means = {}
    sds = {}
    for name in records[0].means:
        if all(name in record.means for record in records):
            means[name] = float(np.mean([record.means[name] for record in records]))
            sds[name] = float(np.mean([record.sds[name] for record in records]))
    return TruthRecord(
        draws=min(record.draws for record in records),
        effective_draws=min(record.effective_draws for record in records),
        is_exact=all(record.is_exact for record in records),
        means=means,
        sds=sds,
    )


def _record(reference: Reference, *, is_exact: bool) -> TruthRecord:
    marginals = reference.marginals
    return TruthRecord(
        draws=reference.scale.size,
        effective_draws=reference.ceiling,
        is_exact=is_exact,
        means=dict(zip(marginals.names, marginals.means.tolist(), strict=True)),
        sds=dict(zip(marginals.names, marginals.sds.tolist(), strict=True)),
    )


def _summarised(draws: ReferenceDraws, task: Task) -> ReferenceWithNotes:
    """Reduce the draws to what scoring needs, for the quantities that are finite and vary."""
    problem = problem_of(task, seed=0)
    model = problem.model
    parts = (Posterior.from_named(batch.values, model, batch.chains) for batch in draws.batches())
    posterior = Posterior.joined(part.with_names(problem) for part in parts)

    names = np.array(posterior.names)
    # What the model derives from finite draws need not be finite.
    is_finite = np.isfinite(posterior.values).all(axis=0)
    is_constant = is_finite & _are_constant(posterior, model)
    usable = names[is_finite & ~is_constant].tolist()
    if not set(usable) - {LOG_DENSITY}:
        raise InputError("Every value of the reference is constant. Give draws of the posterior.")
    reference = Reference.of(posterior.select(usable), is_exact=draws.is_exact)

    constants = names[is_constant].tolist()
    not_finite = names[~is_finite].tolist()
    notes = []
    if constants:
        notes.append(f"Constant in the reference, and so not compared: {listed(constants)}.")
    if not_finite:
        notes.append(f"Not finite in the reference, and so not compared: {listed(not_finite)}.")
    if LOG_DENSITY not in posterior.names:
        notes.append(
            "The log density is not compared, so a lost correlation may go unseen. That takes "
            "every latent value, inside its support, in all of the reference's draws."
        )
    kept = len(set(posterior.names) - {LOG_DENSITY})
    if posterior.has_most_names and kept < draws.n_scalars:
        notes.append(f"Of the model's {draws.n_scalars:,} values, {kept:,} are compared singly.")
    if reference.ceiling < _ENOUGH_DRAWS:
        notes.append(
            f"The reference's {len(posterior):,} draws are worth {reference.ceiling:,.0f} "
            "independent ones, so no true_ess can exceed that, and small errors go unseen."
        )
    return ReferenceWithNotes(reference, notes)


def _are_constant(posterior: Posterior, model: Model) -> Array:
    """Whether each quantity is the same in all draws, shape (quantities,).

    Another engine's rounding blurs a constant of the model, such as a correlation of 1. So one that
    hardly varies counts too, if it does not vary at all between some probes of the model.
    """
    probe = Posterior.from_named(probed(model), model)
    fixed_names = np.array(probe.names)[_spreads(probe.values) <= _OUR_ROUNDING]
    hardly_varies = _spreads(posterior.values) <= _OTHERS_ROUNDING
    is_blurred = hardly_varies & np.isin(posterior.names, fixed_names)
    with np.errstate(invalid="ignore"):
        return is_blurred | ~varies(posterior.values)


def _spreads(values: Array) -> Array:
    """Each column's range, as a share of its size or, near 0, as it is."""
    lowest = values.min(axis=0)
    highest = values.max(axis=0)
    with np.errstate(invalid="ignore"):
        size = np.maximum(highest, -lowest)
        return (highest - lowest) / np.maximum(size, 1)
