"""A stand-in for `python` that starts in milliseconds, as a fork of one that has done the imports.

Importing libraries takes far longer than the jobs of the tests do. In a fork, `sys.executable` is
the stand-in, so Snakemake's jobs are forks too. The server never imports fcmi: each command loads
the package from its own copy of the workflow. With FCMI_TEST_FORKS=0, every Python is a real one.
"""

import marshal
import os
import socket
import sys

VARIABLE = "FCMI_TEST_PYTHON"
PRELOADED = """
    snakemake.cli snakemake.report.html_reporter snakemake.executors.local snakemake.benchmark
    snakemake.workflow snakemake.persistence snakemake.scheduling.greedy snakemake.executors.dryrun
    snakemake_executor_plugin_slurm snakemake_executor_plugin_slurm_jobstep
    pydantic.type_adapter ruamel.yaml tabulate tqdm.auto filelock xarray netCDF4 pyarrow.parquet
    pyarrow.compute pyarrow.csv scipy.stats seaborn matplotlib.backends.backend_agg
    matplotlib.backends.backend_pdf matplotlib.backends.backend_svg fontTools.subset
    sklearn.ensemble sklearn.datasets sklearn.compose sklearn.impute sklearn.naive_bayes
    torch._dynamo torchvision
"""


def python():
    return os.environ.get(VARIABLE, sys.executable)


def start(folder):
    """The server, which ends when its standard input closes. It imports on the first request."""
    import shlex
    import subprocess

    stand_in, address = folder / "python", str(folder / "socket")
    client = shlex.join([sys.executable, "-IS", __file__, "ask", address])
    stand_in.write_text(f'#!/bin/sh\nexec {client} {shlex.quote(sys.executable)} "$@"\n')
    (folder / "fcmi").write_text(f'#!/bin/sh\nexec {shlex.quote(str(stand_in))} -m fcmi "$@"\n')
    for command in (stand_in, folder / "fcmi"):
        command.chmod(0o755)
    os.environ[VARIABLE] = str(stand_in)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen(64)
        return subprocess.Popen(
            [sys.executable, "-I", __file__, "serve", str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | {"HDF5_USE_FILE_LOCKING": "FALSE"},
        )


def ask(address, real, *arguments):
    """Scripts and the two commands are forked. Anything else, such as joblib's workers, is not."""
    if not (arguments[0].endswith(".py") or arguments[:2] in (("-m", "snakemake"), ("-m", "fcmi"))):
        os.execv(real, [real, *arguments])
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(marshal.dumps((arguments, os.getcwd(), dict(os.environ))))  # noqa: PTH109
        server.shutdown(socket.SHUT_WR)
        status = server.recv(1)
    sys.exit(status[0])


def serve(descriptor):
    import gc
    import select
    import signal

    listener = socket.socket(fileno=int(descriptor))
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        for name in PRELOADED.split():
            __import__(name)
        gc.freeze()  # A collection would touch, and so copy, every inherited page.
        signal.signal(signal.SIGCHLD, reap)
        with listener.accept()[0] as client:
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                listener.close()
                if program := os.fork():
                    status = os.waitstatus_to_exitcode(os.waitpid(program, 0)[1])
                    client.send(bytes([status % 256]))
                    os._exit(0)
                return become_python(client)
    return None


def reap(*signal_and_frame):
    """Waiting for them counts their processor time as the tests'."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        pass


def become_python(client):
    import atexit
    import runpy
    import tempfile

    for standard, descriptor in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    arguments, folder, environment = marshal.loads(client.makefile("rb").read())
    assert "fcmi" not in sys.modules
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
    {"ask": ask, "serve": serve}[sys.argv[1]](*sys.argv[2:])
