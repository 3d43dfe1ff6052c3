"""`Monitor`, as users see it: it takes batches of rows, reports on them, and keeps its file.

The bets themselves are in `trust/monitor/`.
"""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from harness.base.arrays import Array
from harness.base.errors import InputError
from harness.predictives import Predictive
from harness.tabular.files.table import Table
from harness.tabular.row_order import refuse_shuffled_rows
from harness.trust.monitor.forms import payouts_of
from harness.trust.monitor.watch import JudgedRows
from harness.workflows.monitor.findings import Finding, findings_of
from harness.workflows.monitor.seen_files import row_hashes
from harness.workflows.monitor.storage import MonitorState, load_state, locked, save_state
from harness.workflows.monitor.targets import Targets, group_keys
from harness.workflows.monitor.watched import Watched
from harness.workflows.monitor.words import cure, monitor_lines, notes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SALT_LENGTH = 16  # characters, as pandas takes for the key of a hash


class Monitor:
    """Raises an alarm when new rows break a gate's promise. `Gate.monitor` makes one.

    While the promise holds, the chance that it ever does is at most its `error_rate`. `print` shows
    the findings and the cure.

    >>> rng = np.random.default_rng(0)
    >>> x, predicted = rng.random((2000, 2)), harness.Normal(np.zeros(2000), 1)
    >>> monitor = harness.evaluate(x, rng.normal(size=2000), predicted).gate().monitor()
    >>> monitor.update(x, rng.normal(size=2000), predicted)
    >>> monitor.alarm
    False
    >>> monitor.update(x, rng.normal(1, size=2000), predicted)
    >>> finding = monitor.findings[0]
    >>> finding.where, finding.direction, round(finding.since, -3)
    ('all rows', 'too low', 2000)
    """

    def __init__(self, gate: Watched, path: str | Path | None, error_rate: float) -> None:
        if not isinstance(error_rate, float | np.floating) or not 0 < error_rate < 1:
            raise InputError(
                f"error_rate must lie between 0 and 1, such as 0.05; got {error_rate!r}."
            )
        self._gate = gate
        self._state = MonitorState(
            gate=gate.fingerprint, error_rate=float(error_rate), repaired=gate.repaired
        )
        self._updating = threading.RLock()
        # By file, the digest of the state that it held when it was last read or written here.
        self._known_files: dict[Path, str | None] = {}
        if path is not None:
            self._resume(Path(path))

    @property
    def alarm(self) -> bool:
        """Whether there is a finding. An alarm stays raised."""
        return bool(self.findings)

    @property
    def blind(self) -> bool:
        """Whether targets come but it can test hardly any, so that no alarm is no good news."""
        return self._state.watch.is_blind

    @property
    def findings(self) -> list[Finding]:
        """Each with `where`, `direction`, `since` and `evidence`; the strongest first."""
        return findings_of(self._state.watch, self._gate.promise, self._state.error_rate)

    @property
    def cure(self) -> str:
        """What to do about the alarm, or else about being blind; empty without either."""
        return cure(self._state.watch, self.findings)

    @property
    def notes(self) -> list[str]:
        """Why many of the latest rows were outside, and which targets broke their range."""
        return notes(self._state.watch, self._gate.promise)

    @property
    def rows(self) -> dict[str, int]:
        """How many rows were `given`, how many of them `watched`, and why the others were not."""
        tally = self._state.watch.tally
        return {"given": tally.rows, **tally.stored_fields()}

    def update(self, x: object, y: object, predictive: Predictive) -> None:
        """Take the next rows, in their order of arrival. Batches of any size give the same result.

        A batch that is refused changes nothing.

        Args:
            x, predictive: as for `Gate.predict`. Where the gate's groups have a column, x holds it.
            y: the targets, as for `evaluate`. A row without one has its inputs alone watched, and
                with None all rows have.
        """
        refuse_shuffled_rows({"x": x, "y": y, "the predictive": predictive})
        judged, watched = self._gate.judge(x, predictive)
        targets = self._gate.targets.in_memory(y, len(watched))
        self._add(x, targets, judged, watched)

    def update_from_table(
        self, table: Table, target_columns: Sequence[str], predictive: Predictive, invalid: Array
    ) -> int:
        """For the command: take the rows of a file, but for those that it had when last given.

        Returns how many those are. Without `target_columns`, the inputs alone are watched.
        `invalid` says what is wrong with the cells of each row's prediction, or is ''.
        """
        hashes = row_hashes(table, target_columns)
        n_counted = self._state.files.rows_counted(hashes)
        new_rows = np.arange(n_counted, len(hashes))
        if len(new_rows):
            lines = None if table.lines is None else table.lines[new_rows]
            table = replace(table, frame=table.frame.iloc[new_rows], lines=lines)
            judged, watched = self._gate.judge(table, predictive.take(new_rows), invalid[new_rows])
            targets = self._gate.targets.in_table(table, target_columns)
            self._add(table, targets, judged, watched)
        self._state = replace(self._state, files=self._state.files.with_file(hashes))
        return n_counted

    def plot(self) -> "Figure":
        """The evidence over time, as a Matplotlib figure."""
        # Matplotlib is slow to import.
        from harness.report.figures.trust.monitor import monitor_drawing
        from harness.workflows.plots import figure_of

        state = self._state
        if not state.watch.tally.rows:
            raise InputError("The monitor has no rows to draw yet. Call update first.")
        # Of several findings in one place, the strongest comes last here, and so dates the change.
        changes = {finding.where: finding.since for finding in reversed(self.findings)}
        cells = self._gate.promise.cells.names
        return figure_of(lambda: monitor_drawing(state.watch, cells, changes, state.error_rate))

    def save(self, path: str | Path) -> None:
        """Write one file of arrays and JSON, which holds no rows and no code.

        Args:
            path: the file. One that exists is replaced, unless this monitor read or wrote it and
                another has saved to it since.
        """
        file = Path(path).resolve()
        with locked(file), self._updating:
            is_followed = file in self._known_files and file.exists()
            if is_followed and load_state(file).digest() != self._known_files[file]:
                raise InputError(
                    f"Another monitor has saved to {path} in the meantime, and its rows would be "
                    "lost. Resume from that file and give your rows again, or save to another."
                )
            save_state(self._state, file)
            self._known_files[file] = self._state.digest()

    def __repr__(self) -> str:
        return "\n".join(monitor_lines(self._state.watch, self._gate.promise, self.findings))

    def _resume(self, path: Path) -> None:
        """Take up the state in `path`, if there is one. It must be of this gate and settings."""
        if not path.exists():
            self._known_files[path.resolve()] = None
            return
        stored = load_state(path)
        if stored.gate != self._state.gate:
            raise InputError(
                f"{path} is the state of another gate's monitor. Give that gate, or name a new "
                "file to start afresh."
            )
        if (stored.error_rate, stored.repaired) != (self._state.error_rate, self._state.repaired):
            flags = f"--error-rate {stored.error_rate:g}"
            if not stored.repaired:
                flags += " --no-repair"
            raise InputError(
                f"{path} was begun with other settings. Resume it with {flags} (in Python, "
                f"error_rate={stored.error_rate:g}, repaired={stored.repaired}), or name another."
            )
        self._state = stored
        self._known_files[path.resolve()] = stored.digest()

    def _add(self, x: object, targets: Targets, judged: JudgedRows, watched: Predictive) -> None:
        """Count a batch and bet on it. `watched` is the prediction that the gate has `judged`."""
        promise = self._gate.promise
        # A target that cannot be read, such as a new class, is as foreign as a new input.
        reason = self._gate.targets.why_unreadable
        judged = judged.with_outside(targets.is_unreadable, promise.cause_of_target, reason)
        has_target = targets.is_given
        keys = self._group_keys(x) if has_target.any() else None

        with self._updating:
            watch = self._state.watch
            watch, rows = watch.chosen_rows(promise, judged, targets.values, has_target, keys)
            if len(rows):
                payouts = payouts_of(watched.take(rows), targets.values[rows], self._gate.subjects)
                watch = watch.with_errors(promise, judged, rows, payouts)
            self._state = replace(self._state, watch=watch)

    def _group_keys(self, x: object) -> Array | None:
        """A hash of each row's group, or None if the gate has no columns that tell groups."""
        columns = self._gate.promise.ties.group_columns
        if not columns:
            return None
        return group_keys(x, columns, salt=self._gate.fingerprint[:_SALT_LENGTH])
