"""Flags that are repeated, odd paths, and the ways in which a command is stopped."""

import errno
import signal
import subprocess
import sys

import pytest
import typer

from harness import InputError, cli
from harness.workflows.run.tasks.table_options import TableOptions
from harness.workflows.run.tasks.variants import table_variants

COMMANDS = typer.main.get_command(cli.app).commands
SINGLE_VALUES = [
    (name, option.opts[0])
    for name, command in COMMANDS.items()
    for option in command.params
    if option.param_type_name == "option" and not (option.is_flag or option.multiple)
]


class Called(Exception):
    """Carries the arguments of the call that a command makes."""


def arguments_of(function, words, monkeypatch):
    def stop(*_, **keywords):
        raise Called(keywords)

    monkeypatch.setattr(function, stop)
    with pytest.raises(Called) as called:
        cli.app(words.split(), standalone_mode=False)
    return called.value.args[0]


def test_a_single_value_given_twice_is_refused():
    assert {("run", "--data"), ("check", "--model"), ("table", "--metric")} <= set(SINGLE_VALUES)
    for command, flag in SINGLE_VALUES:
        with pytest.raises(InputError, match=f"{flag} takes one value"):
            COMMANDS[command].make_context(command, [flag, "1", f"{flag}=2"])
    with pytest.raises(InputError, match="contradict"):
        COMMANDS["lookup"].make_context("lookup", ["a", "b", "--strict", "--no-strict"])


def test_runs_repeated_lists_are_joined(monkeypatch):
    flags = ["methods", "tasks", "target", "reference", "protocol", "features", "groups"]
    words = " ".join(f"--{flag} a,b --{flag} c" for flag in flags)
    words = f"run {words} --n-train grid(10,20) --n-train 30 --pdf --pdf"
    given = arguments_of("harness.workflows.run.entry.run", words, monkeypatch)
    assert [given[flag] for flag in flags] == [*["a,b,c"] * 5, *[["a", "b", "c"]] * 2]
    variants = table_variants(TableOptions(n_train=given["n_train"]))
    assert [variant.n_train for variant in variants] == [10, 20, 30]


def test_evaluates_repeated_lists_are_joined(monkeypatch):
    flags = ["target", "mean", "sd", "features"]
    words = "evaluate p.csv " + " ".join(f"--{flag} a --{flag} b" for flag in flags)
    given = arguments_of("harness.tabular.predictions.load_predictions", words, monkeypatch)
    assert [given[flag] for flag in flags] == ["a,b", "a,b", "a,b", ["a", "b"]]
    assert given["draws"] is given["groups"] is given["level"] is None


@pytest.mark.parametrize(
    "words",
    [
        "run --methods {}.py",
        "run --methods linear --tasks {}.py",
        "run --study {}.toml",
        "run --methods linear --data {} --target y",
        "run --methods linear --data p.csv --target y --model {}.py",
        "evaluate {} --target y --mean m --sd s",
        "evaluate p.csv --target y --mean m --sd s --baseline {}",
        "lookup {} p.csv",
        "report {}",
        "table {}",
        "check {}.py",
    ],
)
def test_a_path_in_nobodys_home_gets_one_message(workspace, words):
    (workspace / "p.csv").write_text("x,y,m,s\n1,2,3,4\n2,3,4,5\n")
    with pytest.raises(InputError):
        cli.app(words.format("~nobody-at-all/file").split(), standalone_mode=False)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


@pytest.mark.parametrize("disguise", ["raise", "raise ImportError"])
def test_ctrl_c_during_start_up_is_one_line(disguise):
    done = python(f"""
import runpy, signal, sys
class Interrupting:
    def find_spec(name, *_):
        try:
            name == "typer" and signal.raise_signal({signal.SIGINT.value})
        except KeyboardInterrupt:
            {disguise}
sys.meta_path.insert(0, Interrupting)
runpy.run_module("harness", run_name="__main__")
""")
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (f"{errno.EINVAL}, 'Invalid argument'", 1, "pipe closed"),
        (f"{errno.EACCES}, 'Permission denied', 'a.gate'", 2, "Cannot use 'a.gate'"),
    ],
)
def test_a_pipe_closed_on_windows_or_a_barred_path_is_one_line(error, status, words):
    done = python(f"""
from harness import cli
def fail(**_):
    raise OSError({error})
cli.app = fail
cli.main()
""")
    (line,) = done.stderr.splitlines()
    assert done.returncode == status and words in line
