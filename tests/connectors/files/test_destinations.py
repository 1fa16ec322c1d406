"""A run never destroys or exposes a file."""

import json
import logging
import os
import socket
import stat
from pathlib import Path

import pytest
from support.reading import write_file

from textshoal import Clusterer, cli, sample
from textshoal.connectors.files.destinations import is_textshoal_output

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs modes and symlinks")

OUTPUT_NAMES = ("out", "events", "rejects", "final")
USER_FILES = {
    "data.jsonl": '{"id":"a","text":"A document"}\n',
    "unterminated.jsonl": '{"id":"a","text":"A document"}',
    "truncated.jsonl": '{"id":"a","text":"A docu',
    "labels.jsonl": '{"id": "a", "cluster": 1}\n',
    "enriched.jsonl": '{"id":"a","cluster":1,"text":"A document"}\n',
    "appended.jsonl": '{"id":"a","cluster":1}\n{"id":"b","text":"A document"}\n',
    "annotated.csv": "id,cluster,notes\r\na,1,checked\r\n",
    "labels.csv": "id,cluster\na,1\n",
    "notes.txt": "one line",
    "binary": b"\xff\0\n",
    "page.html": "<!doctype html>\n<title>Report</title>",
    "audit.json": '{"findings":[{"rule":"x"}]}',
}
RELEASED_OUTPUTS = [
    '{"id":"a","cluster":0,"score":1.0,"duplicate_of":null,"position":0}\n',
    '{"id":"a","cluster":null,"score":0.0,"duplicate_of":null,"position":0,"removed":true}\n',
    '{"seq":1,"type":"born","position":0,"cluster":0,"time":1772433660000,"shard":1}\n',
    '{"place":"a line 3","reason":"not UTF-8","id":null,"raw":"\\"x"}\n',
    '{"id":"a\\"}","cluster":0}\n',
    "id,cluster,score,duplicate_of\r\na,0,1.0,\r\n",
    "seq\ttype\tposition\tcluster\ttime\tinto\tparent\tid\tprevious\r\n",
    "place,reason,id,raw\r\n",
    "id,cluster\r\n",
]


@pytest.fixture(autouse=True)
def prepare_run(use_temporary_directory, monkeypatch):
    # The command configures logging for the process, and the runs here are in-process.
    for name in ("handlers", "level", "propagate"):
        logger = logging.getLogger("textshoal")
        monkeypatch.setattr(logger, name, getattr(logger, name))
    lines = sample.PATH.read_bytes().splitlines(keepends=True)
    write_file(Path("input.jsonl"), b"".join(lines[:20]) + b"invalid\n")
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


def run_cli(*arguments):
    return cli.main(["run", "input.jsonl", *map(str, arguments), "--threads", "1"])


def get_mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize("name", USER_FILES)
def test_user_file_is_not_recognized_as_output(name):
    assert not is_textshoal_output(write_file(Path(name), USER_FILES[name]))


@pytest.mark.parametrize("content", RELEASED_OUTPUTS)
def test_each_prefix_of_released_output_is_recognized(content):
    for length in range(len(content) + 1):
        assert is_textshoal_output(write_file(Path("output"), content[:length])), content[:length]


@pytest.mark.parametrize("state", [[], ["--state", "state"]])
@pytest.mark.parametrize("option", [*OUTPUT_NAMES, "report"])
def test_user_file_is_replaced_only_with_overwrite(option, state, capfd):
    path = write_file(Path("data.json"), content := USER_FILES["data.jsonl"])
    assert run_cli(f"--{option}", path, *state) == 1
    assert "--overwrite" in capfd.readouterr().err
    assert path.read_text() == content and not Path("state").exists()
    assert run_cli(f"--{option}", path, "--overwrite", *state) == 0
    assert is_textshoal_output(path) and path.stat().st_size


@pytest.mark.parametrize(("suffix", "report"), [("jsonl", "r.json"), ("tsv", "r.html")])
def test_rerun_replaces_its_own_output(suffix, report):
    paths = [Path(f"{name}.{suffix}") for name in OUTPUT_NAMES]
    arguments = [f"--{path.stem}={path}" for path in paths] + ["--report", report]
    assert run_cli(*arguments) == 0
    expected = [path.read_bytes() for path in paths]
    assert all(expected) and run_cli(*arguments) == 0
    assert [path.read_bytes() for path in paths] == expected


def test_run_without_records_clears_earlier_output():
    assert run_cli("--rejects", "rejects.csv") == 0
    write_file(Path("input.jsonl"), "")
    assert run_cli("--rejects", "rejects.csv") == 0
    assert Path("rejects.csv").read_bytes() == b"place,reason,id,raw\r\n"


def test_report_command_replaces_a_user_file_only_with_overwrite():
    path = write_file(Path("page.html"), content := USER_FILES["page.html"])
    command = ["report", "input.jsonl", "--out", str(path)]
    assert cli.main(command) == 1 and path.read_text() == content
    assert not cli.main([*command, "--overwrite"]) and not cli.main(command)


@pytest.mark.parametrize("arguments", [["--config", "file"], ["--stop-words", "@file"]])
def test_file_of_options_is_never_an_output(arguments, capfd):
    path = write_file(Path("file"), "\n")
    assert run_cli(*arguments, "--out", path, "--overwrite") == 1
    assert "a file of options" in capfd.readouterr().err and path.read_text() == "\n"


def test_failed_start_leaves_earlier_output():
    assert run_cli("--out", "out.csv") == 0
    expected = Path("out.csv").read_bytes()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert run_cli("--out", "out.csv", "--serve", listener.getsockname()[1]) == 1
    assert run_cli("--out", "out.csv", "--final", "missing/final.csv") == 1
    assert Path("out.csv").read_bytes() == expected


def test_state_directory_does_not_overwrite_a_user_file():
    path = write_file(Path("state/committed"), "A list of commitments")
    assert run_cli("--state", "state") == 1
    assert path.read_text() == "A list of commitments"


@requires_posix
@pytest.mark.parametrize("target_exists", [False, True])
def test_final_is_written_through_a_symlink(target_exists):
    (target := Path("exports/final.jsonl")).parent.mkdir()
    if target_exists:
        target.touch()
    (link := Path("link.jsonl")).symlink_to(target)
    assert run_cli("--final", link) == 0
    assert link.is_symlink() and json.loads(target.read_text().splitlines()[0])["id"] == "n001"


@requires_posix
@pytest.mark.parametrize("target", ["missing/final.jsonl", "link.jsonl"])
def test_unusable_symlink_is_refused_before_any_output(target):
    Path("link.jsonl").symlink_to(target)
    assert run_cli("--out", "out.jsonl", "--final", "link.jsonl") == 1
    assert not Path("out.jsonl").exists()


@requires_posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_replaced_file_keeps_its_mode(mode):
    names = ["final.csv", "report.html", "saved.model"]
    for name in names:
        write_file(Path(name), "").chmod(mode)
    assert run_cli("--final", names[0], "--report", names[1]) == 0
    Clusterer().save(names[2])
    assert [get_mode(name) for name in names] == [mode] * 3
    assert all(Path(name).stat().st_size for name in names)


@requires_posix
@pytest.mark.parametrize(("directory_mode", "file_mode"), [(0o755, 0o600), (0o750, 0o640)])
def test_state_files_are_not_world_readable(directory_mode, file_mode):
    (state := Path("state")).mkdir(mode=directory_mode)
    assert run_cli("--state", state, "--final", "final.csv") == 0
    paths = [path for path in state.iterdir() if path.name not in ("lock", "committed")]
    assert len(paths) >= 3 and {get_mode(path) for path in paths} == {file_mode}
    assert get_mode(state) == directory_mode


def test_colliding_ids_are_counted_but_resent_documents_are_not(capfd):
    resent_line = sample.PATH.read_text("utf-8").splitlines(keepends=True)[0]
    colliding_lines = [f'{{"id": "n00{number}", "text": "Other"}}\n' for number in (2, 3, 4)]
    write_file(Path("second.jsonl"), resent_line + "".join(colliding_lines))
    assert run_cli("second.jsonl") == 0
    assert "3 replacements" in capfd.readouterr().err
    assert run_cli("second.jsonl", "--id-field", "") == 0
    assert "replace" not in capfd.readouterr().err
