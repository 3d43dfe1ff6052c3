"""What the first release stored. The files in v1/ never change."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import harness

FROZEN = Path(__file__).parent / "v1"


@pytest.fixture(autouse=True)
def _in_a_copy(workspace):
    shutil.copytree(FROZEN, workspace, dirs_exist_ok=True)


@pytest.mark.parametrize("folder", ["run", "evaluation"])
def test_the_folders_open_whole(folder):
    results = harness.load(folder)
    for name in ("fits", "metrics", "maps", "regions", "bounds", "findings"):
        stored, loaded = pd.read_csv(f"{folder}/{name}.csv"), getattr(results, name)
        assert len(loaded) == len(stored)
        for column in stored.select_dtypes("number").dropna(axis=1, how="all"):
            expected = pytest.approx(stored[column].tolist(), nan_ok=True)
            assert loaded[column].astype(float).tolist() == expected


def test_the_stored_map_gives_the_same_verdicts():
    found = harness.load("evaluation").lookup(pd.read_csv("predictions.csv"), strict=True)
    assert found.to_dict("list") == pd.read_csv("verdicts.csv").to_dict("list")
