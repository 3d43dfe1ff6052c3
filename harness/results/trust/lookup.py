"""A map's verdict for new inputs."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.base.archive import DamagedArchive
from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.base.wording import counted
from harness.predictives import Predictive
from harness.predictives.parts.flaws import stand_ins
from harness.results.storage.schema import ShiftedRecord
from harness.results.trust.left_out import LeftOut
from harness.results.trust.map_rows import FaultyPlace, Row, faulty_places
from harness.tabular.features.encoding import EncodedRows, Encoding
from harness.trust.places import MarkedPlace, PredictionRange
from harness.trust.regions.partition import Partition


@dataclass(frozen=True)
class VerdictMap:
    """All that a lookup needs of a map: its regions' `verdicts`, and its rows of `findings`.

    untested: the gaps and tails that none of its rows lies in, although a region may span them.
    """

    encoding: Encoding
    partition: Partition
    verdicts: Array
    findings: list[Row]
    untested: Sequence[ShiftedRecord] = ()

    def look_up(
        self, data: object, *, strict: bool, predicted: Predictive | None = None
    ) -> pd.DataFrame:
        """One row of `region` and `verdict` for each row of `data`.

        Args:
            strict: also deny trust in the places that the scan found.
            predicted: the predictions in `data`, for a map that is drawn over those.
        """
        inputs = data if predicted is None else predicted
        index = data.index if isinstance(data, pd.DataFrame) else None
        if isinstance(inputs, Predictive) and inputs.flaws and inputs.is_invalid.all():
            return pd.DataFrame({"region": [-1] * len(inputs), "verdict": "outside"}, index=index)
        rows = self._read(inputs)
        region = np.where(rows.unseen == "", self.partition.locate(rows.x), -1)
        region[self._is_untested(rows.x)] = -1
        verdicts = np.asarray(self.verdicts, dtype=object)[region]
        verdicts[region < 0] = "outside"
        try:
            faulty = faulty_places(self.findings) if strict else []
            self._reject_in_places(verdicts, rows.x, faulty)
        except (DamagedArchive, LookupError, ValueError, TypeError, AttributeError):
            raise InputError("findings.csv is damaged. Restore it, or repeat the run.") from None
        left_out = LeftOut.of(self.encoding, faulty)
        verdicts, reasons = left_out.overrule(data, verdicts, np.full(len(verdicts), ""))
        for place, description in faulty:
            if isinstance(place, PredictionRange):
                is_trusted = verdicts == "trusted"
                verdicts[is_trusted] = "inconclusive"
                reasons[is_trusted] = (
                    "only a gate, which sees the prediction, can tell whether it lies where "
                    + description
                )
        _log_doubts(reasons[verdicts == "inconclusive"])
        region[verdicts == "outside"] = -1
        return pd.DataFrame({"region": region, "verdict": verdicts}, index=index)

    def _read(self, inputs: object) -> EncodedRows:
        """The map's coordinates. An invalid prediction is unlike all that were evaluated."""
        if not isinstance(inputs, Predictive):
            return self.encoding.read(inputs)
        is_invalid = inputs.is_invalid
        valid = inputs.take(stand_ins(is_invalid)) if inputs.flaws else inputs
        rows = self.encoding.read(valid.all_coordinates())
        rows.unseen[is_invalid] = "the prediction is invalid"
        return rows

    def _is_untested(self, x: Array) -> Array:
        names = [feature.name for feature in self.encoding.features]
        is_untested = np.zeros(len(x), dtype=bool)
        for held in self.untested:
            values = x[:, names.index(held.input)]
            is_untested |= (held.low <= values) & (values <= held.high)
        return is_untested

    def _reject_in_places(self, verdicts: Array, x: Array, faulty: list[FaultyPlace]) -> None:
        """For the findings that the inputs alone can place."""
        columns = {feature.name: x[:, i] for i, feature in enumerate(self.encoding.features)}
        for place, _ in faulty:
            if not isinstance(place, PredictionRange | MarkedPlace):
                is_inside = place.contains(columns)
                verdicts[is_inside & (verdicts != "outside")] = "rejected"


def _log_doubts(reasons: Array) -> None:
    """A map's answer has no column for why a row of a trusted region is not trusted."""
    for reason, count in Counter(filter(None, reasons)).items():
        logging.getLogger("harness").warning("Not trusted, %s: %s.", counted(count, "row"), reason)
