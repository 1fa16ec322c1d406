"""End-to-end tests of the `textshoal` command."""

import argparse
import csv
import gzip
import json
import os
import re
import signal
import subprocess
import sys
from compression import zstd
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest

from textshoal import Clusterer, Settings, cli, sample
from textshoal.cli import execution, flags
from textshoal.cli.subcommands import run
from textshoal.connectors.files import ReadOptions
from textshoal.connectors.kafka.options import KafkaOptions
from textshoal.consumers import RunOptions

COMMAND = [sys.executable, "-m", "textshoal"]
ROOT = Path(__file__).parents[2]
SAMPLE_PATH = str(sample.PATH)
SAMPLE_DOCUMENTS = [json.loads(line) for line in sample.PATH.read_text("utf-8").splitlines()]
requires_posix = pytest.mark.skipif(
    os.name != "posix", reason="needs signals, terminals and limits"
)


def run_cli(*arguments, expected_status=0, **options):
    result = subprocess.run(
        [*COMMAND, *arguments], capture_output=True, encoding="utf-8", timeout=120, **options
    )
    assert result.returncode == expected_status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def parse_json_lines(lines):
    return [json.loads(line) for line in lines.splitlines()]


def parse_run_arguments(*arguments):
    parser = argparse.ArgumentParser()
    run.add_arguments(parser)
    args = parser.parse_intermixed_args(arguments)
    return execution.load_configuration(args, args.inputs)


def test_piped_output_equals_python_api():
    expected = parse_json_lines(Clusterer().add(SAMPLE_DOCUMENTS).assignment_lines())
    assert parse_json_lines(run_cli("run", SAMPLE_PATH).stdout) == expected
    assert (
        parse_json_lines(run_cli("run", "-", input=sample.PATH.read_text("utf-8")).stdout)
        == expected
    )


def test_demo_lists_largest_story_first():
    result = run_cli("demo")
    model = Clusterer()
    model.add(SAMPLE_DOCUMENTS)
    model.refine()
    largest = model.clusters()[0]
    first = next(line for line in result.stdout.splitlines() if line.startswith("#"))
    assert first.startswith(f"#{largest.id} ") and f"{largest.size} documents" in first
    assert model.validation().external["bcubed_precision"] > 0.95
    assert "model-written" in result.stderr


def test_rejects_are_written_and_counted():
    Path("in.jsonl").write_text('{"text": "ferry aground"}\nbroken\n{"id": "x"}\n')
    result = run_cli("run", "in.jsonl", "--rejects", "rejects.jsonl")
    rejects = parse_json_lines(Path("rejects.jsonl").read_text())
    assert [reject["place"] for reject in rejects] == ["in.jsonl line 2", "in.jsonl line 3"]
    assert len(parse_json_lines(result.stdout)) == 1 and "1 document, 2 rejects" in result.stderr


def test_csv_output_escapes_formulas():
    names = ["=1+1", "+a", "-a", "@a"]
    lines = [json.dumps({"id": name, "text": "the same words again"}) for name in names]
    Path("in.jsonl").write_text("\n".join([*lines, "=cmd()"]))
    run_cli("run", "in.jsonl", "--out=o.csv", "--final=f.csv", "--rejects=r.csv")
    for name, count in (("o.csv", 4), ("f.csv", 4), ("r.csv", 1)):
        _, *rows = csv.reader(Path(name).read_text("utf-8-sig").splitlines())
        assert len(rows) == count
        assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]


def test_every_option_has_a_documented_flag():
    output, manual = run_cli("run", "--help").stdout, (ROOT / "docs/cli.md").read_text("utf-8")
    names = [*Settings.__struct_fields__, *RunOptions.__struct_fields__]
    names += ReadOptions.__struct_fields__
    expected_flags = {name.replace("_", "-") for name in names} - {"inputs", "read", "kafka"}
    expected_flags -= {"shard", "shards"}
    assert expected_flags <= set(re.findall(r"--(?:no-)?([a-z-]+)", manual))
    expected_flags |= {f"kafka-{name.replace('_', '-')}" for name in KafkaOptions.__struct_fields__}
    assert expected_flags <= set(re.findall(r"--([a-z-]+)", output))


def test_flags_override_config_file():
    Path("c.toml").write_text(
        'k = 5\nseed = 2\ninputs = ["x"]\n[read]\nsheet = "s"\nid_field = "a"'
    )
    Path("words").write_text("one\ntwo\n")
    settings, options = parse_run_arguments(
        *["a", "--config=c.toml", "--k", "auto", "b", "--id-field", "key", "--no-refine"],
        *["--stop-words", "@words", "--stop-words", "three", "--synonyms", "car=auto"],
    )
    assert settings == {
        "k": "auto",
        "seed": 2,
        "refine": False,
        "stop_words": ["one", "two", "three"],
        "synonyms": {"car": "auto"},
    }
    assert (options.inputs, options.read) == (["a", "b"], ReadOptions(sheet="s", id_field="key"))


@pytest.mark.parametrize(
    ("arguments", "model"),
    [
        ([SAMPLE_PATH, "--embed"], flags.DEFAULT_EMBEDDER),
        (["--embed", SAMPLE_PATH], flags.DEFAULT_EMBEDDER),
        (["--embed", "some/model", SAMPLE_PATH], "some/model"),
    ],
)
def test_embed_flag_takes_optional_model(arguments, model):
    settings, options = parse_run_arguments(*arguments)
    assert (settings, options.inputs) == ({"embed": model}, [SAMPLE_PATH])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "missing.csv"], "contains: in.csv, old.jsonl"),
        (["run", "in.csv", "--text-field=x", "--out=old.jsonl"], "its fields are: id, text"),
        (["run", "in.csv", "--out", "./in.csv"], "is also an input"),
        (["run", "in.csv", "--k", "0", "--out=old.jsonl"], "`k`"),
        (["run", "in.csv", "--k", "1" + "0" * 30], "`k`"),
        (["run", "in.csv", "--encoding", "klingon"], "unknown encoding"),
        (["run", "in.csv", "--config", "none.toml"], "none.toml: No such file"),
        (["run"], "there is no input"),
        (["clusters", "in.csv", "--id", "99"], "there is no cluster 99"),
        (["predict", "in.csv", "in.csv"], "not a textshoal model"),
        (["report", "old.jsonl", "--out", "old.jsonl"], "ends in .html or .json"),
    ],
)
def test_error_is_one_line_and_modifies_no_file(arguments, message, capsys):
    files = {Path("in.csv"): "id,text\n1,ferry\n", Path("old.jsonl"): '{"id":"a","cluster":0}\n'}
    for path, content in files.items():
        path.write_text(content)
    assert cli.main(arguments) == 1
    lines = capsys.readouterr().err.splitlines()
    (error,) = (line for line in lines if "document" not in line and "fields: " not in line[:20])
    assert error.startswith("textshoal: error: ") and message in error
    assert {path: path.read_text() for path in files} == files


def test_truncated_archive_reports_line_count():
    Path("in.gz").write_bytes(gzip.compress(sample.PATH.read_bytes())[:-2000])
    result = run_cli("run", "in.gz", expected_status=1)
    assert (
        f"truncated archive; {len(parse_json_lines(result.stdout))} lines were read"
        in result.stderr
    )


def test_read_only_subcommands_agree_on_state_model_and_files(capsysbinary):
    def run_json(*arguments):
        assert cli.main(arguments) == 0
        return parse_json_lines(capsysbinary.readouterr().out)

    run_cli("run", SAMPLE_PATH, "--state", "state", "--final", "final.jsonl")
    Clusterer.load("state").save("model")
    before = {path: path.read_bytes() for path in Path("state").iterdir()}
    for command in ("clusters", "tree", "check-k", "report"):
        stored = run_json(command, "state", "--json")
        assert (
            stored
            == run_json(command, "model", "--json")
            == run_json(command, SAMPLE_PATH, "--json")
        )
        assert cli.main([command, "state"]) == 0 and capsysbinary.readouterr().out
    final = parse_json_lines(Path("final.jsonl").read_text())
    expected_ids = {row["id"] for row in final if row["cluster"] == final[0]["cluster"]}
    members = run_json("clusters", "state", "--document", final[0]["id"], "--json")
    assert {member["id"] for member in members} == expected_ids
    (story,) = run_json("clusters", "state", "--search", "salmonella", "--json")
    Path("new.txt").write_text("More Sunnyfold eggs recalled over salmonella")
    assert run_json("predict", "state", "new.txt")[0]["cluster"] == story["id"]
    assert {path: path.read_bytes() for path in Path("state").iterdir()} == before


@requires_posix
@pytest.mark.parametrize(
    "command", [["run"], ["clusters", "--document", "a"], ["tree"], ["report"]]
)
def test_document_text_cannot_inject_terminal_escapes(command):
    import pty

    title = "[bold red]Ferry[/] :smile: \x1b]0;pwned\x07 \x9b31m \u202e aground"
    Path("in.jsonl").write_text(json.dumps({"id": "a", "title": title}) + '\n{"\\u001b]0;": 1}\n')
    master_fd, slave_fd = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "150"}
    process = subprocess.Popen(
        [*COMMAND, *command, "in.jsonl"], stdout=slave_fd, stderr=slave_fd, env=environment
    )
    os.close(slave_fd)
    output = b""
    with suppress(OSError), os.fdopen(master_fd, "rb", 0) as terminal:
        while block := terminal.read(4096):
            output += block
    assert process.wait() == 0 and b"first reject" in output
    assert not re.search("\x1b]|[\x07\x9b\u202e]", output.decode())
    assert command[0] in ("tree", "report") or b"[bold red]Ferry[/] :smile:" in output


@requires_posix
def test_live_pipe_is_unbuffered_and_sigint_prints_no_traceback():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "run", "-"], text=True, **pipes) as process:
        for index in range(3):
            print(json.dumps({"id": index, "text": "ferry"}), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["id"] == str(index)
        process.send_signal(signal.SIGINT)
        assert process.wait(8) == cli.EXIT_INTERRUPTED
        assert re.fullmatch(
            r"textshoal: fields: id=id, text=text\ntextshoal: stopped after 3 documents.*\n",
            process.stderr.read(),
        )


@requires_posix
@pytest.mark.parametrize("command", ["run", "clusters"])
def test_broken_pipe_prints_no_error(command):
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    result = subprocess.run(
        [*COMMAND, command, SAMPLE_PATH], stdout=write_fd, stderr=subprocess.PIPE
    )
    os.close(write_fd)
    assert result.returncode == cli.EXIT_BROKEN_PIPE and b"rror" not in result.stderr


def write_compression_bomb(path):
    path.write_bytes(zstd.compress(b"a" * (1 << 25)) * 1000)


def write_sparse_workbook(path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["XFD1048576"] = "text", "stray"
    workbook.save(path)


@requires_posix
@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.zst", write_compression_bomb, "times its size"),
        ("a.xlsx", write_sparse_workbook, "up to XFD1048576"),
    ],
)
def test_oversized_file_is_rejected_within_resource_limits(name, write, message):
    import resource

    def set_resource_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    write(Path(name))
    assert (
        message
        in run_cli(
            "run", name, "--threads=1", expected_status=1, preexec_fn=set_resource_limits
        ).stderr
    )


def test_replay_deployment_resumes_with_new_files():
    Path("archive").mkdir()
    for name, part in (("b.jsonl", SAMPLE_DOCUMENTS[:100]), ("a.jsonl", SAMPLE_DOCUMENTS[100:])):
        Path("archive", name).write_text("".join(json.dumps(document) + "\n" for document in part))
        script = [sys.executable, ROOT / "consumers/replay/replay.py", "archive"]
        stories = subprocess.run(script, check=True, capture_output=True, text=True).stdout
    assigned_ids = [row["id"] for row in parse_json_lines(Path("assignments.jsonl").read_text())]
    assert assigned_ids == [document["id"] for document in SAMPLE_DOCUMENTS]
    assert "Tolmouth" in stories and "Tolmouth" in Path("report.html").read_text("utf-8")
