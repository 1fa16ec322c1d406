"""The files in consumers/kafka, as far as they can run without Docker and systemd."""

import configparser
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import broker
from support.requirements import require_tool
from support.runs import get_ids, read_lines, wait_until

from textshoal import sample

ROOT = Path(__file__).parents[3]
DEPLOYMENT = ROOT / "consumers" / "kafka"
DOCKERFILE = (DEPLOYMENT / "Dockerfile").read_text()


def read_unit():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(DEPLOYMENT / "textshoal.service")
    return unit["Service"]


@pytest.mark.kafka
def test_demo_runs_the_producer_and_the_consumer(start_process):
    require_tool(broker.is_available(), "a Kafka broker needs Java, Maven and OpenSSL")
    with Path("stdout").open("w") as stdout:
        demo = start_process(Path(broker.__file__).with_name("demo.py"), "inf", stdout=stdout)
        _, stderr = demo.communicate(timeout=240)
    assert demo.returncode == 0, stderr
    stories = re.findall(r"^story +(\w+) +(?:new|x\d+) ", Path("stdout").read_text(), re.MULTILINE)
    document_count = len(read_lines(sample.PATH))
    assert len(set(stories)) < len(stories) == document_count
    assert f'"message": "stopped", "documents": {document_count}, "rejects": 0' in stderr


@pytest.mark.kafka
def test_compose_services_resume_after_down_and_up(start_process, tmp_path):
    """The first start uses the image's command, and the second the systemd unit's."""
    require_tool(broker.is_available(), "a Kafka broker needs Java, Maven and OpenSSL")
    broker.download_jars()
    compose = yaml.safe_load((DEPLOYMENT / "compose.yaml").read_text())
    services, ports = compose["services"], broker.find_free_ports(2)

    def localize(text):
        text = re.sub(r"(localhost|0\.0\.0\.0):9092", f"127.0.0.1:{ports[0]}", str(text))
        text = text.replace("localhost:9093", f"127.0.0.1:{ports[1]}")
        return text.replace("/etc/textshoal", str(tmp_path / "etc"))

    def get_host_path(service, container_path):
        """Only a path in a named volume is preserved."""
        for volume in services[service].get("volumes", []):
            name, mount_point = volume.split(":")
            if name in compose["volumes"] and Path(container_path).is_relative_to(mount_point):
                return tmp_path / name / Path(container_path).relative_to(mount_point)
        raise AssertionError(f"{container_path} of {service} is not in a volume")

    def start(command, **options):
        program, *arguments = map(localize, command)
        prefix = {"python": [], "textshoal": ["-m", "textshoal"]}[Path(program).name]
        return start_process(*prefix, *arguments, **options)

    Path("etc").mkdir()
    for name in "textshoal.toml", "producer.py":
        Path("etc", name).write_text(localize((DEPLOYMENT / name).read_text()))
    environment = services["kafka"]["environment"]
    settings = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): localize(value)
        for name, value in environment.items()
        if name.startswith("KAFKA_")
    }
    data_directory = get_host_path("kafka", settings["log.dirs"])
    node = broker.KafkaNode("broker", settings | {"log.cleaner.dedupe.buffer.size": 8 << 20})
    data_directory.mkdir(parents=True)
    node.data_directory.symlink_to(data_directory)
    node.format_storage(environment["CLUSTER_ID"])
    clients = broker.KafkaClients()
    clients.servers = localize("localhost:9092")
    working_directory = get_host_path("textshoal", re.findall("WORKDIR (.*)", DOCKERFILE)[-1])
    working_directory.mkdir()

    commands = [json.loads(DOCKERFILE.rpartition("CMD")[2]), shlex.split(read_unit()["ExecStart"])]
    expected_ids = []
    for command in commands:
        node.launch()
        try:
            node.wait_until_ready(clients.servers)
            producer = start(shlex.split(services["producer"]["command"]))
            assert producer.wait(120) == 0, producer.stderr.read()
            expected_ids += get_ids(read_lines(sample.PATH))
            expected_count = len(expected_ids)
            service = start(command, cwd=working_directory)
            wait_until(
                lambda service=service, count=expected_count: (
                    service.poll() is not None or len(clients.read_records("stories")) >= count
                ),
                timeout_seconds=120,
            )
            service.terminate()
            assert service.wait(60) == 0, service.stderr.read()
            assert get_ids(clients.read_rows("stories")) == expected_ids
            node.stop()
        finally:
            node.kill()


def test_dockerfile_copies_only_paths_in_its_build_context():
    lines = (DEPLOYMENT / "Dockerfile.dockerignore").read_text().splitlines()
    included = [ROOT / line[1:] for line in lines if line.startswith("!")]
    patterns = " ".join(re.findall(r"^COPY (?!--from)(.*) \S+$", DOCKERFILE, re.MULTILINE)).split()
    assert "pyproject.toml" in patterns
    for pattern in patterns:
        paths = list(ROOT.glob(pattern))
        assert paths, pattern
        assert all(any(path.is_relative_to(parent) for parent in included) for path in paths)


def test_unit_writes_only_to_directories_that_systemd_creates():
    unit = read_unit()
    assert unit["WorkingDirectory"] == f"/var/lib/{unit['StateDirectory']}"
    assert unit["Environment"] == f"HF_HOME=/var/cache/{unit['CacheDirectory']}"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_unit_passes_systemd_verification(tmp_path):
    text = (DEPLOYMENT / "textshoal.service").read_text()
    path = tmp_path / "textshoal.service"
    path.write_text(text.replace("/opt/textshoal/bin/textshoal", sys.executable))
    result = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert path.name not in result.stderr
