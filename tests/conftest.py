from pathlib import Path


def pytest_addoption(parser):
    parser.addoption("--build", type=Path, default=Path(__file__).parent.parent / "build")
