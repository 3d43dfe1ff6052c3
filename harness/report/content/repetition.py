"""The report's last section: all that it takes to repeat the run."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from harness.base.wording import exact_percent
from harness.report.content.common.blocks import (
    Cell,
    Section,
    TableColumn,
    TextTable,
    table_of_pairs,
)
from harness.results.storage.schema import Manifest, MethodRecord, TaskRecord


def repetition_section(manifest: Manifest) -> Section:
    """The seed, the settings and the versions, the files, and each plugin's options."""
    settings = manifest.settings
    facts = {
        "seed": str(manifest.seed),
        "repeats": str(manifest.repeats),
        "settings": options_in_words(asdict(settings)),
        "references": ", ".join(manifest.references),
        "versions": ", ".join(f"{name} {version}" for name, version in manifest.versions.items()),
        "platform": manifest.platform,
    }
    stated = {item: value for item, value in facts.items() if value}
    protocols = {
        method.label: options_in_words(method.protocol)
        for method in manifest.methods
        if method.protocol
    }
    tables = [
        table_of_pairs("Run", ("Item", "Value"), stated),
        _files_table(manifest),
        _options_table("Method", manifest.methods),
        _options_table("Task", manifest.tasks),
        table_of_pairs("Protocol; null depends on the task's size", ("Row", "Options"), protocols),
    ]

    notes = []
    if any(task.n_test for task in manifest.tasks):
        notes.append(
            f"Intervals are central {exact_percent(settings.level)} intervals. Verdicts hold an "
            f"error rate of {exact_percent(settings.error_rate)} across the regions of a map."
        )
    filled = [table for table in tables if table.rows]
    return Section("How to repeat this run", tables=filled, notes=notes)


def options_in_words(options: Mapping[str, object]) -> str:
    """As in `rule=random, start=20`. A value that is no text is written as JSON."""
    parts = []
    for name, value in options.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        parts.append(f"{name}={text}")
    return ", ".join(parts)


def _files_table(manifest: Manifest) -> TextTable:
    columns = [TableColumn(heading, is_text=True) for heading in ("File", "Role", "SHA-256")]
    rows = [[Cell(file.name), Cell(file.role), Cell(file.sha256)] for file in manifest.files]
    return TextTable("Files that it needs", columns, rows)


def _options_table(kind: str, records: Sequence[MethodRecord | TaskRecord]) -> TextTable:
    options = {
        record.label: options_in_words(record.options) for record in records if record.options
    }
    return table_of_pairs(f"{kind} options, defaults included", (kind, "Options"), options)
