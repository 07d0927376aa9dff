"""An environment with Colab's versions, and a notebook run in it with the manual's cell at its top."""

import importlib.metadata
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

from tests.answers import ROOT

CELL = re.search(r"## Colab\n.*?```python\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.DOTALL)[1]
#: From pip-freeze.txt in googlecolab/backend-info, for the CPU runtime of October 2026.
VERSIONS = """
    anywidget==0.9.21 beautifulsoup4==4.13.5 cloudpickle==3.1.2 humanize==4.16.0 ipykernel==6.17.1 ipython==7.34.0
    ipython-genutils==0.2.0 ipywidgets==7.7.1 jinja2==3.1.6 jupyter_client==7.4.9 matplotlib==3.10.0 mistune==3.4.0
    msgpack==1.2.4 nbformat==5.11.1 numpy==2.1.3 openpyxl==3.1.5 psutil==5.9.5 psygnal==0.16.1 pydantic==2.14.1
    python-dateutil==2.9.0.post0 pyzmq==27.0.2 rich==13.9.4 scipy==1.16.3 setuptools==80.10.2 sqlalchemy==2.1.6
    tornado==6.6 traitlets==5.7.1 typer==0.27.3
""".split()  # noqa: SIM905
#: Of `google.colab`, which is not published, what the cell and anywidget call.
_GOOGLE = {
    "google/colab/__init__.py": "",
    "google/colab/files.py": (
        "import os, shutil\n"
        "def upload():\n"
        "    return {os.path.basename(shutil.copy(os.environ.pop('UPLOAD'), '.')): b''}\n"
    ),
    "google/colab/output.py": (
        "import types\n"
        "_widgets = types.SimpleNamespace(_installed_url=None)\n"
        "def enable_custom_widget_manager():\n"
        "    _widgets._installed_url = 'manager.js'\n"
    ),
    "google_colab-1.0.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: google-colab\nVersion: 1.0.0\n",
}


class Runtime:
    def __init__(self, folder):
        self.folder, self.python = folder, folder / "bin/python"
        self.environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self.environment["PATH"] = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"

    @property
    def site(self):
        return next(self.folder.glob("lib/*/site-packages"))

    def pip(self, *arguments):
        command = [self.python, "-m", "pip", *arguments]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def build(self):
        """PyTorch is too large to fetch again, so it is this environment's own."""
        subprocess.run([sys.executable, "-m", "venv", self.folder], check=True)
        # Their requirements lead to a notebook server, which a kernel does without.
        widgets = [pin for pin in VERSIONS if pin.startswith(("ipywidgets", "anywidget"))]
        self.pip("install", "--no-compile", *(pin for pin in VERSIONS if pin not in widgets))
        self.pip("install", "--no-compile", "--no-deps", *widgets)
        for package in ("torch", "filelock", "fsspec", "mpmath", "networkx", "sympy"):
            found = importlib.metadata.distribution(package)
            for name in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                (self.site / name).symlink_to(found.locate_file(name))
        self.add_google()
        return self

    def add_google(self):
        for name, text in _GOOGLE.items():
            (self.site / name).parent.mkdir(parents=True, exist_ok=True)
            (self.site / name).write_text(text)

    def versions(self):
        return {
            found.name: found.version for found in importlib.metadata.distributions(path=[str(self.site)])
        }

    def run(self, notebook, home, upload=""):
        """`upload` is the file that the student would choose, once."""
        argv = [str(self.python), "-m", "ipykernel", "-f", "{connection_file}"]
        argv.append("--IPKernelApp.exec_lines=import google.colab.output")
        (spec := self.folder / "kernels/colab").mkdir(parents=True, exist_ok=True)
        (spec / "kernel.json").write_text(
            json.dumps({"argv": argv, "display_name": "Colab", "language": "python"})
        )
        specs = KernelSpecManager(kernel_dirs=[str(spec.parent)])
        manager = AsyncKernelManager(kernel_name="colab", kernel_spec_manager=specs)
        environment = self.environment | {"UPLOAD": str(upload), "IPYTHONDIR": str(Path(home, ".ipython"))}
        client = NotebookClient(notebook, manager, timeout=900, startup_timeout=300)
        return client.execute(cwd=str(home), env=environment, cleanup_kc=True)


def with_cell(notebook, lesson):
    assert CELL.startswith('LESSON = "00"')
    notebook.cells.insert(0, nbformat.v4.new_code_cell(CELL.replace('"00"', f'"{lesson[:2]}"', 1)))
    return notebook


def texts(cell):
    return [output.get("text") or output.get("data", {}).get("text/plain", "") for output in cell.outputs]
