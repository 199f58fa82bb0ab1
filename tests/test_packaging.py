import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_package_and_data_file_goes_into_the_wheel():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = set()
    for package, folder in settings["package-dir"].items():
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                found.add(".".join([package, *path.parent.relative_to(ROOT / folder).parts]))
                assert any(map(path.match, ["*.py", *settings["package-data"]["*"]])), path
    assert found == set(settings["packages"])
