"""A map's verdict for new inputs.

A new row gets the verdict of the region that it lies in. What else is known can then lower it: the
scan's findings, and the columns that are no inputs. Unlike a gate, a map repairs nothing.
"""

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

_NO_REGION = -1  # of a row that is `outside`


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
            nowhere = [_NO_REGION] * len(inputs)
            return pd.DataFrame({"region": nowhere, "verdict": "outside"}, index=index)

        rows = self._read(inputs)
        region = self._locate(rows)
        verdicts = np.asarray(self.verdicts, dtype=object)[region]
        verdicts[region < 0] = "outside"

        try:
            faulty = faulty_places(self.findings) if strict else []
            self._reject_in_places(verdicts, rows.x, faulty)
        except (DamagedArchive, LookupError, ValueError, TypeError, AttributeError):
            raise InputError("findings.csv is damaged. Restore it, or repeat the run.") from None

        left_out = LeftOut.of(self.encoding, faulty)
        verdicts, reasons = left_out.overrule(data, verdicts, reasons=np.full(len(verdicts), ""))
        _doubt_for_prediction_ranges(verdicts, reasons, faulty)
        _log_doubts(reasons[verdicts == "inconclusive"])

        region[verdicts == "outside"] = _NO_REGION
        return pd.DataFrame({"region": region, "verdict": verdicts}, index=index)

    def _read(self, inputs: object) -> EncodedRows:
        """The new rows, in the map's coordinates.

        An invalid prediction is unlike all that were evaluated.
        """
        if not isinstance(inputs, Predictive):
            return self.encoding.read(inputs)
        is_invalid = inputs.is_invalid
        valid = inputs.take(stand_ins(is_invalid)) if inputs.flaws else inputs
        rows = self.encoding.read(valid.all_coordinates())
        rows.unseen[is_invalid] = "the prediction is invalid"
        return rows

    def _locate(self, rows: EncodedRows) -> Array:
        """Each row's region. It has none if it is unlike the evaluated rows, or in a gap."""
        region = np.where(rows.unseen == "", self.partition.locate(rows.x), _NO_REGION)
        region[self._is_untested(rows.x)] = _NO_REGION
        return region

    def _is_untested(self, x: Array) -> Array:
        """A mask of the rows that lie in a gap or a tail which was held out from the map."""
        names = [feature.name for feature in self.encoding.features]
        is_untested = np.zeros(len(x), dtype=bool)
        for held in self.untested:
            values = x[:, names.index(held.input)]
            is_untested |= (held.low <= values) & (values <= held.high)
        return is_untested

    def _reject_in_places(self, verdicts: Array, x: Array, faulty: list[FaultyPlace]) -> None:
        """Set the `verdicts` to `rejected` in the faulty places that the inputs alone can show."""
        columns = {feature.name: x[:, i] for i, feature in enumerate(self.encoding.features)}
        for place, _ in faulty:
            if not isinstance(place, PredictionRange | MarkedPlace):
                is_inside = place.contains(columns)
                verdicts[is_inside & (verdicts != "outside")] = "rejected"


def _doubt_for_prediction_ranges(
    verdicts: Array, reasons: Array, faulty: list[FaultyPlace]
) -> None:
    """Withdraw all trust if a range of the prediction is faulty, since any row may lie in it."""
    for place, description in faulty:
        if isinstance(place, PredictionRange):
            is_trusted = verdicts == "trusted"
            verdicts[is_trusted] = "inconclusive"
            reasons[is_trusted] = (
                "only a gate, which sees the prediction, can tell whether it lies where "
                + description
            )


def _log_doubts(reasons: Array) -> None:
    """Log why rows of trusted regions are not trusted, since the answer has no column for it."""
    for reason, count in Counter(filter(None, reasons)).items():
        logging.getLogger("harness").warning("Not trusted, %s: %s.", counted(count, "row"), reason)
