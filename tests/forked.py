"""A stand-in for `python` that starts in milliseconds, as a fork of one that has done the imports.

Importing libraries takes far longer than the jobs of the tests do. In a fork, `sys.executable` is
the stand-in, so Snakemake's jobs are forks too. A command on another copy of the workflow
loads fcmi from there. With FCMI_TEST_FORKS=0, every Python is a real one.
"""

import marshal
import os
import socket
import sys

ROOT = os.path.realpath(f"{__file__}/../..")
SCRIPTS = f"{ROOT}/scripts"
VARIABLE = "FCMI_TEST_PYTHON"
SNAKEMAKE = """
    snakemake.cli snakemake.workflow snakemake.persistence snakemake.profiles snakemake.storage
    snakemake.scheduling.greedy snakemake.executors.dryrun snakemake.executors.local smart_open
    snakemake.benchmark snakemake.report.html_reporter snakemake_executor_plugin_slurm
    snakemake_executor_plugin_slurm_jobstep argparse_dataclass platformdirs
    pydantic.type_adapter ruamel.yaml tabulate tqdm.auto filelock numpy.random scipy.special
    graphlib packaging.version safetensors netCDF4
    fcmi.workflow.invocation fcmi.workflow.lookups fcmi.workflow.cluster.costs fcmi.cli
"""
ANALYSIS = """
    pydantic.type_adapter tabulate tqdm.auto filelock xarray netCDF4 pyarrow.parquet pyarrow.compute
    pyarrow.csv scipy.stats matplotlib.backends.backend_agg matplotlib.backends.backend_pdf
    matplotlib.backends.backend_svg fontTools.subset sklearn.ensemble sklearn.datasets
    sklearn.compose sklearn.impute sklearn.naive_bayes pandas.io.formats.csvs pyarrow.pandas_compat
    fcmi.workflow.jobs.pool fcmi.workflow.jobs.train fcmi.workflow.jobs.store seaborn
    fcmi.workflow.jobs.curves fcmi.workflow.jobs.figure fcmi.workflow.jobs.series
"""
PRELOADED = {
    "snakemake": SNAKEMAKE,
    "analysis": ANALYSIS,
    "torch": "torch._dynamo torchvision fcmi.workflow.jobs.train fcmi.learners.torch.trainer",
    "transformers": "tqdm.auto filelock sentence_transformers",
}
"""There is a server for each, as the cost of a fork grows with the size of the process."""


def server_for(arguments):
    """Only speed depends on this choice."""
    if arguments[0] == "-m":
        return "snakemake" if {"snakemake", "run", "plan"} & {*arguments[1:3]} else "analysis"
    files, text = [arguments[0]], " ".join(arguments)
    if {"jobs/train.py", "jobs/replay.py", "jobs/check_store.py"} & {*arguments}:
        files.append(arguments[2])  # Its settings.
    for file in files:
        with open(file) as stream:  # noqa: PTH123 - importing pathlib would slow every start
            text += stream.read()
    if "transformers" in text or "jobs/embed.py" in arguments:
        return "transformers"
    trains_torch = any(
        word in text for word in ('"network":', '"module":', '"linear":', "models.py:")
    )
    trains_torch = trains_torch or "jobs/weights.py" in arguments
    return "torch" if trains_torch else "analysis"


def python():
    return os.environ.get(VARIABLE, sys.executable)


def start(folder):
    """The servers, which end when their standard input closes. Each imports when first asked."""
    import shlex
    import subprocess

    stand_in = folder / "python"
    client = shlex.join([sys.executable, "-IS", __file__, "ask", str(folder), sys.executable])
    stand_in.write_text(f'#!/bin/sh\nexec {client} "$@"\n')
    stand_in.chmod(0o755)
    for command in ("fcmi", "snakemake"):
        (folder / command).write_text(f'#!/bin/sh\nexec {client} -m {command} "$@"\n')
        (folder / command).chmod(0o755)
    os.environ[VARIABLE] = str(stand_in)
    for name in PRELOADED:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(folder / f"{name}.socket"))
            listener.listen(64)
            yield subprocess.Popen(
                [sys.executable, "-I", __file__, "serve", name, str(listener.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                env=os.environ | {"HDF5_USE_FILE_LOCKING": "FALSE"},
            )


def run_beside_servers(folder, *command):
    """For a command in namespaces of its own, whose Pythons must be in them too."""
    import subprocess
    from pathlib import Path

    servers = list(start(Path(folder)))
    path = os.pathsep.join([folder, os.environ["PATH"]])
    status = subprocess.run(command, env=os.environ | {"PATH": path}).returncode
    for server in servers:
        server.communicate()
    sys.exit(status)


def ask(folder, real, *arguments):
    """Scripts and the two commands are forked. Anything else, such as joblib's workers, is not."""
    if not (arguments[0].endswith(".py") or arguments[:2] in (("-m", "snakemake"), ("-m", "fcmi"))):
        os.execv(real, [real, *arguments])
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(f"{folder}/{server_for(arguments)}.socket")
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(marshal.dumps((arguments, os.getcwd(), dict(os.environ))))  # noqa: PTH109
        sys.exit(server.recv(1)[0])


def prepare(name):
    import gc
    from pathlib import Path

    sys.path.insert(0, SCRIPTS)
    for module in PRELOADED[name].split():
        __import__(module)
    if name == "snakemake":  # These fill caches.
        from snakemake.cli import get_argument_parser

        from fcmi.base.yaml_files import read_yaml
        from fcmi.workflow.plan.cache import PlanCache
        from fcmi.workflow.plan.plan import Plan

        get_argument_parser()
        config = Path(SCRIPTS).with_name("config")
        Plan(config, read_yaml(config / "config.yaml"))
        for job in ("store", "curves", "series", "figure", "join", "bounds"):
            PlanCache().code(f"jobs/{job}.py")
    sys.path.remove(SCRIPTS)
    gc.freeze()  # A collection would touch, and so copy, every inherited page.


def serve(name, descriptor):
    """A fork's status goes to its client, and a client that is killed takes its fork with it."""
    import signal
    from contextlib import suppress
    from functools import cache
    from select import select

    prepare_once = cache(prepare)
    listener, forks = socket.socket(fileno=int(descriptor)), {}
    ended, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())
    signal.signal(signal.SIGCHLD, lambda *arguments: None)
    while sys.stdin not in (ready := select([sys.stdin, listener, ended, *forks], [], [])[0]):
        if ended in ready:
            ended.recv(4096)
        for client, fork in list(forks.items()):
            if client in ready:
                with suppress(ProcessLookupError):
                    os.killpg(fork, signal.SIGKILL)
            if (result := os.waitpid(fork, os.WNOHANG))[0]:
                with suppress(OSError), client:
                    del forks[client]
                    client.send(bytes([os.waitstatus_to_exitcode(result[1]) % 256]))
        if listener in ready:
            prepare_once(name)
            client = listener.accept()[0]
            streams = socket.recv_fds(client, 1, 3)[1]
            with client.makefile("rb") as stream:
                request = marshal.load(stream)
            if not (fork := os.fork()):
                os.setsid()
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for inherited in (listener, ended, wake, client, *forks):
                    inherited.close()
                return become_python(streams, *request)
            forks[client] = fork
            for stream in streams:
                os.close(stream)
    return None


def become_python(streams, arguments, folder, environment):
    import atexit
    import runpy
    import tempfile

    for standard, descriptor in enumerate(streams):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    programs = [name for name in arguments if name.endswith(("Snakefile", ".py")) and "/" in name]
    programs += filter(None, environment.get("PYTHONPATH", "").split(os.pathsep)[:1])
    if not all(os.path.realpath(name).startswith(f"{ROOT}/") for name in programs):
        for name in [name for name in sys.modules if name.split(".")[0] == "fcmi"]:
            del sys.modules[name]
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.executable, tempfile.tempdir = python(), None
    is_module = arguments[0] == "-m"
    sys.argv = list(arguments[is_module:])
    first = folder if is_module else os.path.dirname(os.path.abspath(sys.argv[0]))  # noqa: PTH100, PTH120
    sys.path[:0] = [first, *filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))]
    status = 1

    @atexit.register  # After the program's own handlers, and in place of a slow teardown.
    def end():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)

    try:
        if is_module:
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(sys.argv[0], run_name="__main__")
        status = 0
    except SystemExit as exit:
        status = exit.code if isinstance(exit.code, int) else int(exit.code is not None)
        raise


if __name__ == "__main__":
    {"ask": ask, "serve": serve, "beside": run_beside_servers}[sys.argv[1]](*sys.argv[2:])
