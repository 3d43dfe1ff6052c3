"""`report`: redraw one run folder, or merge several into a new one."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from harness.base.errors import InputError
from harness.execution.pool import LocalPool, available_cores
from harness.results.merge import merge
from harness.results.storage.folder import RunFolder
from harness.results.storage.own_files import own_drawings
from harness.results.storage.write import open_folder
from harness.workflows.drawing import draw


def redraw(paths: Sequence[Path], out: Path | None, *, overwrite: bool, pdf: bool) -> Path:
    folders = [RunFolder(path) for path in paths]
    for folder in folders:
        folder.refuse_damage()
    in_place = out is None and len(folders) == 1
    if out is not None and any(out.resolve() == path.resolve() for path in paths):
        raise InputError(f"--out {out} is one of the folders to read. Choose a new one.")
    claim = open_folder(paths[0] if in_place else out, command="", overwrite=overwrite or in_place)
    with claim as writer, contextlib.closing(LocalPool(available_cores())) as pool:
        if in_place:
            has_pdfs = any(name.suffix == ".pdf" for name in own_drawings(writer.folder))
            draw(folders[0], writer.staging, pdf=pdf or has_pdfs, pool=pool)
            writer.publish_drawings()
        else:
            merge(folders, writer)
            draw(RunFolder(writer.staging), writer.staging, pdf=pdf, pool=pool)
            writer.publish()
    return writer.folder
