"""`--help` groups many flags by their job, and can be read in 80 columns and through a pipe."""

import re
import shlex

import pytest
import typer

from harness.cli import app

COMMANDS = typer.main.get_command(app).commands
FLAGS = {
    name: [option.opts[0] for option in command.params if option.param_type_name == "option"]
    for name, command in COMMANDS.items()
}
WITH_MANY_FLAGS = [name for name, flags in FLAGS.items() if len(flags) > 8]


@pytest.fixture
def help_of(capsys, monkeypatch):
    def printed(*command, columns=80):
        monkeypatch.setenv("COLUMNS", str(columns))
        app([*command, "--help"], prog_name="python -m harness", standalone_mode=False)
        return capsys.readouterr().out

    return printed


def flags_by_heading(text):
    _, *parts = re.split(r"^(\w.*):\n", text, flags=re.MULTILINE)
    return {
        heading: re.findall(r"^  (?:-h, )?(--[\w-]+)", section, flags=re.MULTILINE)
        for heading, section in zip(parts[::2], parts[1::2], strict=True)
    }


@pytest.mark.parametrize("name", WITH_MANY_FLAGS)
def test_each_of_many_flags_stands_once_under_a_heading(help_of, name):
    groups = flags_by_heading(help_of(name))
    assert groups.pop("Other") == ["--help"]
    assert sorted(flag for flags in groups.values() for flag in flags) == sorted(FLAGS[name])
    assert max(map(len, groups.values())) <= 10


def test_the_most_used_flags_come_first(help_of):
    heading, flags = next(iter(flags_by_heading(help_of("run")).items()))
    assert (heading, flags[:2]) == ("What to run", ["--methods", "--tasks"])


def test_a_few_flags_stay_in_one_list(help_of):
    assert list(flags_by_heading(help_of("report"))) == ["Arguments", "Options"]


@pytest.mark.parametrize("name", WITH_MANY_FLAGS)
def test_examples_that_the_command_accepts_stand_at_the_top(help_of, name):
    top = help_of(name).partition("\n  --")[0]
    examples = re.findall(rf"^    harness {name} ([^>\n]*)", top, flags=re.MULTILINE)
    assert 1 <= len(examples) <= 2
    for example in examples:
        COMMANDS[name].make_context(name, shlex.split(example))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_is_plain_text_within_80_columns(help_of, name):
    for line in help_of(name).splitlines():
        assert len(line) <= 80 and line.isprintable()


def test_brackets_stay_as_text_in_a_pipe(cli):
    done = cli("run", "--help")
    assert done.returncode == 0 and "What to run:" in done.stdout
    assert "'nuts[draws=200],./my.py'" in done.stdout and "gap|tail[:COLUMN]" in done.stdout


@pytest.mark.parametrize("columns", [60, 80])
def test_no_summary_of_a_command_is_cut_off(help_of, columns):
    listed = " ".join(help_of(columns=columns).partition("Commands:")[2].split())
    assert "..." not in listed
    for name, command in COMMANDS.items():
        assert f"{name} {command.help.splitlines()[0]}" in listed
