"""Which of the user's files a run reads. What ships with the harness is known by its version."""

from collections.abc import Iterable, Iterator, Sequence

from harness.base.file_names import FileNames
from harness.execution.protocols.active import Active
from harness.plugins.built_in import is_built_in
from harness.plugins.find import bundled_studies
from harness.plugins.select import Selected
from harness.results.storage.schema import NeededFile, distinct_files
from harness.workflows.needed_files import in_options, of_code, on_disk
from harness.workflows.run.planning.draws_flag import DrawsFlag
from harness.workflows.run.planning.protocols import MethodRow
from harness.workflows.run.planning.request import Request
from harness.workflows.run.planning.study import find_study
from harness.workflows.run.tasks.sources import TaskSource


def files_of_run(
    request: Request,
    methods: Iterable[MethodRow],
    tasks: Sequence[TaskSource],
    draws: Iterable[DrawsFlag],
    *,
    repeats: int,
    names: FileNames,
) -> list[NeededFile]:
    """The study, the plugins, the models, the data and the draws, each once."""
    files: list[NeededFile] = []
    if request.study is not None:
        study = find_study(request.study)
        if study not in bundled_studies().values():
            files += on_disk(study, "study")

    for method in {method.label: method for method in methods}.values():  # once for all tasks
        files += _of_plugin(method, names)
        if isinstance(method.protocol, Active):
            files += _of_plugin(method.protocol.rule, names)

    for task in tasks:
        if task.plugin:
            files += _of_plugin(task.plugin, names)
        if task.model_code:
            files += of_code(task.model_code, "model")
    if request.table.data is not None:
        files += on_disk(request.table.data, "data")

    for flag in draws:
        for path in flag.files(tasks, repeats):
            files += on_disk(path, "draws")
    return distinct_files(files)


def _of_plugin(selected: Selected, names: FileNames) -> Iterator[NeededFile]:
    if not is_built_in(selected.plugin):
        yield from of_code(selected.source, selected.plugin.kind)
    yield from in_options(selected, names)
