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
from harness.workflows.renaming import typed_names


def redraw(
    paths: Sequence[Path],
    out: Path | None,
    *,
    overwrite: bool,
    pdf: bool,
    renamings: Sequence[str] = (),
) -> Path:
    """Draw the report anew, and return the folder that holds it.

    One run without `out` is redrawn in place. Otherwise the runs are merged into `out`, or into a
    new folder under reports/. `renamings` are the figures' names for labels, as OLD=NEW.
    """
    folders = [RunFolder(path) for path in paths]
    for folder in folders:
        folder.refuse_damage()
    if out is not None and any(out.resolve() == path.resolve() for path in paths):
        raise InputError(f"--out {out} is one of the folders to read. Choose a new one.")

    in_place = out is None and len(folders) == 1
    destination = paths[0] if in_place else out
    with (
        open_folder(destination, command="", overwrite=overwrite or in_place) as writer,
        contextlib.closing(LocalPool(available_cores())) as pool,
    ):
        if in_place:
            has_pdfs = any(name.suffix == ".pdf" for name in own_drawings(writer.folder))
            names = typed_names(folders[0], renamings)
            draw(folders[0], writer.staging, pdf=pdf or has_pdfs, names=names, pool=pool)
            writer.publish_drawings()
        else:
            merge(folders, writer)
            merged = RunFolder(writer.staging)
            draw(merged, writer.staging, pdf=pdf, names=typed_names(merged, renamings), pool=pool)
            writer.publish()
    return writer.folder
