"""Write a run's tables, and its account of itself in `run.json`."""

import platform
from collections.abc import Sequence

from harness.base.file_names import FileNames, paths_in_options, with_texts_changed
from harness.base.seeds import digest
from harness.base.wording import file_name, storable
from harness.execution.cache import Cache
from harness.execution.environment import versions
from harness.results.storage.folder import RunFolder
from harness.results.storage.schema import Manifest, MethodRecord
from harness.results.storage.write import FolderWriter
from harness.workflows.run.collecting.collect import collect_task
from harness.workflows.run.planning.draws_flag import DrawsFlag
from harness.workflows.run.planning.plan import Plan
from harness.workflows.run.planning.protocols import MethodRow
from harness.workflows.run.preparing.instances import STORED_DIGEST_LENGTH
from harness.workflows.run.preparing.planned_fits import PreparedTask, all_fits


def collect_run(
    writer: FolderWriter, tasks: Sequence[PreparedTask], plan: Plan, cache: Cache
) -> RunFolder:
    """Write all that has finished to the writer's staging folder, and open that folder."""
    for task in tasks:
        collect_task(writer, task, plan.settings, cache)
        task.record.options = with_texts_changed(task.record.options, plan.file_names.shorten)

    methods = [_method_record(method, plan.file_names) for method in plan.all_methods]
    draws = [_file_record(flag) for flag in plan.draws]
    manifest = Manifest(
        kind="run",
        complete=all(fit.finished for fit in all_fits(tasks)),
        command=plan.command,
        seed=plan.seed,
        repeats=plan.repeats,
        settings=plan.settings,
        references=plan.references,
        methods=methods + draws,
        tasks=[task.record for task in tasks],
        files=plan.files,
        study=plan.study,
        versions=versions(),
        platform=platform.platform(),
    )
    writer.write_tables(manifest)
    return RunFolder(writer.staging)


def _method_record(method: MethodRow, file_names: FileNames) -> MethodRecord:
    """A method's entry in `run.json`, which names no folder of the user's."""
    protocol = method.protocol.described() if method.protocol else {}
    # The label names these files without their folders, so a merge tells them apart by a digest.
    option_values = [*method.options.values(), *protocol.values()]
    paths = paths_in_options(",".join(map(str, option_values)))
    return MethodRecord(
        label=method.label,
        name=storable(method.plugin.name),
        summary=method.plugin.summary,
        options=with_texts_changed(method.resolved_options, file_names.shorten),
        source=method.plugin.module or file_name(method.plugin.path),
        source_digest=method.source.digest[:STORED_DIGEST_LENGTH],
        paths_digest=digest(paths)[:STORED_DIGEST_LENGTH] if paths else "",
        protocol=with_texts_changed(protocol, file_names.shorten),
        method_label=method.method_label if method.protocol else "",
    )


def _file_record(flag: DrawsFlag) -> MethodRecord:
    """The entry of a row of `--draws`.

    It names no file, so that runs of one engine on different tasks merge.
    """
    return MethodRecord(label=flag.name, name=flag.name, summary="Draws read from files.")
