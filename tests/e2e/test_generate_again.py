"""`generate --force` into a folder that has files already."""

import pytest

pytestmark = pytest.mark.standin_only


def generate(kt, capture, folder, *flags):
    """The files that the folder then has."""
    kt("generate", capture, "-o", folder, "--recorded", "--force", *flags)
    top = kt.folder / folder
    return {str(path.relative_to(top)) for path in top.rglob("*") if path.is_file()}


def write(folder, *names):
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).write_text("mine")
    return set(names)


@pytest.fixture(autouse=True)
def run(kt):
    kt.record("steps", "--all", "--launch", "1-2")


@pytest.mark.parametrize("first, second", [("json", "raw"), ("raw", "json"), ("json", "json")])
def test_no_data_of_the_earlier_project_stays(kt, first, second):
    generate(kt, "run:2", "project", "--data", first)
    if first == "json":
        write(kt.folder / "project", "outputs.json")
    mine = write(kt.folder / "project", "notes.txt", "data/0.before.saved", "data/my.after")
    fresh = generate(kt, "run:1", "fresh", "--data", second)
    assert generate(kt, "run:1", "project", "--data", second) == fresh | mine


def test_files_that_no_project_wrote_stay(kt):
    mine = write(kt.folder / "tree", "inputs.json", "outputs.json")
    numbered = write(kt.folder / "tree", "data/99.before")
    assert generate(kt, "run:1", "tree") >= mine | numbered
    assert generate(kt, "run:1", "tree") >= mine


def test_a_refusal_leaves_the_earlier_project_whole(kt):
    files = generate(kt, "run:1", "project", "--data", "json")
    kt("generate", "run:1", "-o", "project", "--force", "--as", "9=f32", status=2)
    assert all((kt.folder / "project" / name).exists() for name in files)
