"""What `import ateam` offers to programs, editors and type checkers."""

import ast
import subprocess
import sys
from pathlib import Path

import ateam


def test_type_checkers_see_the_names_that_programs_get():
    stub = ast.parse(Path(ateam.__file__).with_suffix(".pyi").read_text())
    imports = [line for line in stub.body if isinstance(line, ast.ImportFrom)]
    declared = {name.asname: line.module for line in imports for name in line.names}
    assert declared == {name: getattr(ateam, name).__module__ for name in ateam.__all__}


def test_importing_and_help_load_nothing_heavy():
    code = (
        "import sys, ateam; from ateam_launch.commands.cli import main\n"
        "main(['--help'], standalone_mode=False)\n"
        "sys.exit(sorted({'numpy', 'numba', 'pandas', 'sklearn'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
