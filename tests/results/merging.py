from harness.results.merge import merge
from harness.results.storage.folder import RunFolder
from harness.results.storage.write import open_folder


def merged(*paths):
    """As `report A B --out merged`, without the drawing."""
    with open_folder("merged", command="", overwrite=True) as writer:
        merge([RunFolder(path) for path in paths], writer)
        writer.publish()
    return RunFolder("merged")
