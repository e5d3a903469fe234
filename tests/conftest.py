import os
import shutil
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

import forked
from fcmi.base.errors import FcmiError
from fcmi.base.yaml_files import read_yaml
from fcmi.pretrained.models import fetch_from_hub
from fcmi.workflow.plan.plan import Plan
from project import ROOT, SHARED, STORE, Project, run

collect_ignore = ["data", "light_install.py"]
DEFAULTS = read_yaml(ROOT / "config/config.yaml")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")  # The tests already run side by side.


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # Checkpoints are signed with a key of the tests' own.
        data_home = tempfile.TemporaryDirectory()
        config.add_cleanup(data_home.cleanup)
        os.environ["XDG_DATA_HOME"] = data_home.name
    if os.environ.get("FCMI_TEST_FORKS") != "0" and not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ[SHARED] = folder.name
        for server in forked.start(Path(folder.name)):
            config.add_cleanup(server.communicate)


def pytest_xdist_auto_num_workers(config):
    """With the SLURM tests, which mostly wait, one more than the cores."""
    return (os.cpu_count() or 1) + (not config.option.markexpr)


@pytest.hookimpl(tryfirst=True)  # Before tests are chosen by their markers.
def pytest_collection_modifyitems(items):
    """The SLURM tests wait while the rest run, and long tests at the end leave cores idle."""
    first = ("test_slurm", "test_tutorial", "tests/workflow/")
    items.sort(key=lambda item: [name not in item.nodeid for name in first])
    for item in items:
        if "hub" in getattr(item, "fixturenames", ()):
            item.add_marker("download")
        if item.path.is_relative_to(ROOT / "tests/workflow"):
            item.add_marker("snakemake")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "a folder")


@pytest.fixture
def trained(project, tmp_path_factory):
    """The project once its toy store is built: a copy, with its files' times."""
    original = Path(os.environ.get(SHARED) or tmp_path_factory.getbasetemp(), "trained")
    with FileLock(original.with_suffix(".lock")):
        if not (original / STORE).exists():
            shutil.rmtree(original, ignore_errors=True)
            Project(original).run(STORE)
    shutil.rmtree(project.folder)
    run(["cp", "-a", original, project.folder], ROOT)
    return project


@pytest.fixture
def plan(project, monkeypatch):
    """Plans a config in the project's folder."""
    monkeypatch.chdir(project.folder)

    def make(plan_cache=None, **given):
        return Plan(ROOT / "config", DEFAULTS | given, plan_cache)

    return make


@pytest.fixture
def large_data():
    if not (folder := os.environ.get("FCMI_TEST_DATA")):
        pytest.skip("FCMI_TEST_DATA does not name a folder that holds mnist/")
    return Path(folder)


@pytest.fixture(scope="session")
def hub():
    """Skips a test of pretrained models where Hugging Face cannot be reached."""
    try:
        fetch_from_hub("hf:microsoft/resnet-18", "config.json")
    except FcmiError:
        pytest.skip("huggingface.co cannot be reached")


@pytest.fixture
def server():
    """On loopback. It serves `files`, and breaks off the body of any path in `cut_off`."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            httpd.requests.append(self.path)
            body = httpd.files.get(self.path)
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Length", str(len(body or b"")))
            for header in httpd.headers.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            body = httpd.files.get(self.path)
            self.wfile.write((body or b"")[: 10 if self.path in httpd.cut_off else None])

        def log_message(self, *arguments):
            pass

    httpd = HTTPServer(("127.0.0.1", 0), Handler)
    httpd.files, httpd.cut_off, httpd.requests, httpd.headers = {}, set(), [], {}
    httpd.url = f"http://127.0.0.1:{httpd.server_port}"
    threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
    yield httpd
    httpd.shutdown()
    httpd.server_close()
