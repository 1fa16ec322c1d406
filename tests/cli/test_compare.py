import json
import subprocess
import sys

import pytest
from support.corpora import generate_documents


def run_compare(tmp_path, records, *flags):
    path = tmp_path / "news.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    command = [sys.executable, "-m", "textshoal", "compare", path, *flags]
    return subprocess.run(command, capture_output=True, text=True)


def test_every_method_is_evaluated_on_the_same_valid_records(tmp_path):
    records = generate_documents(150, 3, length=60)
    del records[7]["label"]
    process = run_compare(tmp_path, [{"text": "the"}, 5, *records], "--k", "3", "--json")
    results = {result["method"]: result for result in map(json.loads, process.stdout.splitlines())}
    assert len(results) == 13
    assert "150 records of 152" in process.stderr
    for method in ("topics", "iv", "pam", "ward"):
        assert results[method]["nmi"] == pytest.approx(1)
        assert results[method]["silhouette"] == pytest.approx(results["pam"]["silhouette"])


def test_table_of_a_sample_without_labels_or_k(tmp_path):
    records = [{"text": record["text"]} for record in generate_documents(400, 4, length=60)]
    process = run_compare(tmp_path, records, "--methods", "pam,fpf", "--sample", "200")
    header, *rows = (line.split() for line in process.stdout.splitlines())
    assert header == ["method", "clusters", "largest", "silhouette", "seconds"]
    assert [row[:2] for row in rows] == [["pam", "4"], ["fpf", "4"]]
    assert "200 records of 400" in process.stderr


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [(["--k", "9"], "need 9 or more"), (["--methods", "x"], "not among")],
)
def test_invalid_arguments_give_one_line_error(tmp_path, flags, expected_message):
    process = run_compare(tmp_path, generate_documents(3), *flags)
    assert process.returncode
    assert expected_message in process.stderr
    assert process.stderr.count("\n") == 1
