import subprocess
import sys

import pytest

from harness.cli import main


def run_pytest(folder, *tests):
    command = [sys.executable, "-m", "pytest", "--board", "virtual-m4", "--effort", "quick"]
    done = subprocess.run([*command, *tests], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout


def test_a_new_project_passes_and_catches_the_fault_that_it_suggests(tmp_path):
    folder = tmp_path / "new" / "my kernels"
    assert main(["init", str(folder)]) == 0
    status, output = run_pytest(folder)
    assert status == 0, output
    assert "4 passed" in output  # its own two tests, and the suite's two

    source = folder / "add.c"
    source.write_text(source.read_text().replace("kh_clamp(sum, range)", "sum"))
    status, output = run_pytest(folder, "test_add.py::test_one_case")
    assert status == 1
    assert "not clamped" in output


@pytest.mark.parametrize(
    ("name", "text"), [("test_add.py", "mine"), ("pyproject.toml", "[tool.pytest.ini_options]")]
)
def test_it_writes_nothing_among_files_that_would_clash(tmp_path, capsys, name, text):
    (tmp_path / name).write_text(text)
    assert main(["init", str(tmp_path)]) == 2
    assert name in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: text}


def test_a_file_is_not_a_folder(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["init", str(tmp_path / "file")]) == 2
    assert "Cannot write" in capsys.readouterr().err
