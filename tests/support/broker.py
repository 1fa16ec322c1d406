"""Apache Kafka on loopback, from Maven's jars. Run as a script, this downloads the jars."""

import base64
import json
import shutil
import signal
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.protocol.admin import AlterClientQuotasRequest
from kafka.protocol.metadata import MetadataRequest

JAR_DIRECTORY = Path(__file__).parents[2] / ".cache" / "kafka"
USER, PASSWORD = "reader", "correct horse battery"
RESTRICTED_USER = "restricted"
"""Has the same password, and only the ACLs that a test grants."""
TIMEOUT_SECONDS = 180

_JAVA = ["java", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
_SECURITY = "org.apache.kafka.common.security"
_COMMON_SETTINGS = {
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "listener.security.protocol.map": (
        "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL"
    ),
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.cleaner.backoff.ms": 500,
    "log.index.size.max.bytes": 1 << 20,
    "num.network.threads": 1,
    "num.io.threads": 2,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
    "initial.broker.registration.timeout.ms": TIMEOUT_SECONDS * 1000,
}


def has_jars():
    return any(JAR_DIRECTORY.glob("kafka_*.jar"))


def is_available():
    return all(map(shutil.which, ["java", "openssl", *([] if has_jars() else ["mvn"])]))


def download_jars():
    if not has_jars():
        temporary_path = JAR_DIRECTORY.with_name("kafka-download")
        pom_path = Path(__file__).with_name("broker-pom.xml")
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
        command = ["mvn", "-q", "-B", "-f", pom_path, *goal, f"-DoutputDirectory={temporary_path}"]
        subprocess.run(command, check=True)
        temporary_path.replace(JAR_DIRECTORY)


def find_free_ports(count):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def _generate_id():
    return "A" + base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")[1:]


def _get_replication_settings(factor):
    return {
        "default.replication.factor": factor,
        "offsets.topic.replication.factor": factor,
        "transaction.state.log.replication.factor": factor,
        "transaction.state.log.min.isr": min(factor, 2),
        "min.insync.replicas": min(factor, 2),
    }


class KafkaNode:
    """One broker or controller process."""

    def __init__(self, directory, settings, *, quick_start=True):
        self.directory = Path(directory)
        self.data_directory = self.directory / "data"
        self.id = int(settings["node.id"])
        self._process = None
        self._settings_path = self.directory / "server.properties"
        jvm_options = ["-Xmx256m", "-XX:TieredStopAtLevel=1"] if quick_start else ["-Xmx512m"]
        self._java = [*_JAVA, *jvm_options, "-cp", f"{JAR_DIRECTORY}/*"]
        self.directory.mkdir(parents=True, exist_ok=True)
        settings = settings | {"log.dirs": self.data_directory}
        self._settings_path.write_text(
            "".join(f"{key}={value}\n" for key, value in settings.items())
        )

    @property
    def is_running(self):
        return self._process is not None and self._process.poll() is None

    def format_storage(self, cluster_id, *arguments):
        command = [*self._java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}"]
        command += [*arguments, "-c", self._settings_path]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def write_identity(self, cluster_id):
        """All that `format_storage` does for a node that is not a controller, without a JVM."""
        self.data_directory.mkdir()
        (self.data_directory / "meta.properties").write_text(
            f"version=1\ncluster.id={cluster_id}\nnode.id={self.id}\n"
        )

    def launch(self):
        with (self.directory / "broker.log").open("ab") as log:
            command = [*self._java, "kafka.Kafka", self._settings_path]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)

    def wait_until_ready(self, server):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        host, port = server.split(":")
        while self.is_running and time.monotonic() < deadline:
            try:
                socket.create_connection((host, int(port)), 1).close()
                KafkaAdminClient(bootstrap_servers=server, bootstrap_timeout_ms=10_000).close()
            except OSError, errors.KafkaError:
                time.sleep(0.2)
            else:
                return
        log = (self.directory / "broker.log").read_text()
        raise RuntimeError(f"Kafka node {self.id} did not start:\n{log[-3000:]}")

    def stop(self):
        self._process.terminate()
        self._process.wait(TIMEOUT_SECONDS)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def pause(self):
        self._process.send_signal(signal.SIGSTOP)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)


class KafkaClients:
    """Clients and helpers for the cluster at `servers`. They use no textshoal code."""

    servers: str

    def create_admin(self, **config):
        return KafkaAdminClient(bootstrap_servers=self.servers, **config)

    def create_producer(self, **config):
        return KafkaProducer(bootstrap_servers=self.servers, **config)

    def create_consumer(self, **config):
        config = {"isolation_level": "read_committed", "fetch_max_wait_ms": 20} | config
        return KafkaConsumer(bootstrap_servers=self.servers, enable_auto_commit=False, **config)

    def get_url(self, *topics):
        return f"kafka://{self.servers}/{','.join(topics)}"

    def generate_name(self, prefix="topic"):
        return f"{prefix}-{uuid.uuid4().hex[:8]}"

    def create_topic(self, partition_count=1, *, name=None, configs=None, **layout):
        name = name or self.generate_name()
        if "assignments" not in layout:
            layout["num_partitions"] = partition_count
        with self.create_admin() as admin:
            admin.create_topics({name: {"configs": configs or {}, **layout}})
            admin.wait_for_topics([name], TIMEOUT_SECONDS * 1000)
        return name

    def set_producer_quota(self, client_id, bytes_per_second):
        """Limit the producers with `client_id`. None removes the quota."""
        operation = ("producer_byte_rate", float(bytes_per_second or 0), bytes_per_second is None)
        entries = [([("client-id", client_id)], [operation])]
        request = AlterClientQuotasRequest(entries=entries, validate_only=False)
        with self.create_admin() as admin:
            [result] = admin._manager.run(admin._manager.send, request).entries
        assert not result.error_code, result

    def send_records(self, topic, records, *, partition=None, **config):
        """Send `(key, value)` pairs, and wait until all are acknowledged."""
        with self.create_producer(**{"linger_ms": 20, "batch_size": 1 << 18} | config) as producer:
            futures = [producer.send(topic, value, key, None, partition) for key, value in records]
            producer.flush()
        assert all(future.succeeded() for future in futures)

    def send_documents(self, topic, documents, **options):
        """Send `documents` as JSON, keyed by id."""
        records = [(row["id"].encode(), json.dumps(row).encode()) for row in documents]
        self.send_records(topic, records, **options)

    def read_records(self, topic):
        """Return every record that a `read_committed` consumer can see."""
        records = []
        deadline = time.monotonic() + TIMEOUT_SECONDS
        with self.create_consumer(max_poll_records=10_000) as consumer:
            indices = consumer.partitions_for_topic(topic)
            if partitions := [TopicPartition(topic, index) for index in indices]:
                consumer.assign(partitions)
                consumer.seek_to_beginning()
                ends = consumer.end_offsets(partitions)
                while any(consumer.position(key) < end for key, end in ends.items()):
                    assert time.monotonic() < deadline, f"reading {topic} timed out"
                    for fetched in consumer.poll(timeout_ms=20).values():
                        records += fetched
        return records

    def read_rows(self, topic):
        return [json.loads(record.value) for record in self.read_records(topic)]


class Broker(KafkaClients):
    """One node with ACLs, and listeners for plain text, SASL over TLS, and mutual TLS."""

    def __init__(self, directory, *, quick_start=True, settings=None):
        self.directory = directory = Path(directory)
        self.ca_file = directory / "ca.pem"
        self.cert_file, self.key_file = directory / "node.pem", directory / "node.key"
        names = ("PLAINTEXT", "SSL", "SASL_SSL", "CONTROLLER")
        addresses = {
            name: f"127.0.0.1:{port}" for name, port in zip(names, find_free_ports(4), strict=True)
        }
        self.servers = addresses["PLAINTEXT"]
        self.sasl_servers, self.mutual_tls_servers = addresses["SASL_SSL"], addresses["SSL"]
        logins = " ".join(f'user_{user}="{PASSWORD}"' for user in (USER, RESTRICTED_USER))
        login_modules = {
            "plain": f"plain.PlainLoginModule required {logins}",
            "scram-sha-512": "scram.ScramLoginModule required",
            "oauthbearer": "oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker"',
        }
        defaults = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{addresses['CONTROLLER']}",
            "listeners": ",".join(f"{name}://{address}" for name, address in addresses.items()),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": f"User:ANONYMOUS;User:{USER};User:CN=node",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": directory / "keystore.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca_file,
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(login_modules).upper(),
            **{
                f"listener.name.sasl_ssl.{mechanism}.sasl.jaas.config": f"{_SECURITY}.{module};"
                for mechanism, module in login_modules.items()
            },
        }
        if settings is None:
            # A broker that is fenced because the machine is busy would fail unrelated tests.
            settings = _get_replication_settings(1) | {"broker.session.timeout.ms": 9000}
        self.node = KafkaNode(
            directory, _COMMON_SETTINGS | defaults | settings, quick_start=quick_start
        )

    def __enter__(self):
        download_jars()
        self._create_certificates()
        scram = f'--add-scram=SCRAM-SHA-512=[name={USER},password="{PASSWORD}"]'
        self.node.format_storage(_generate_id(), scram)
        try:
            self.start()
        except BaseException:
            self.node.kill()
            raise
        return self

    def __exit__(self, *_):
        self.node.kill()

    def start(self):
        self.node.launch()
        self.node.wait_until_ready(self.servers)

    def stop(self):
        self.node.stop()

    def _create_certificates(self):
        """Like many private CAs, this one lacks the key usage that strict TLS requires."""
        ca_key = self.directory / "ca.key"
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj"]
        ca_command = [*request, "/CN=ca", "-keyout", ca_key, "-out", self.ca_file]
        node_command = [*request, "/CN=node", "-keyout", self.key_file, "-out", self.cert_file]
        node_command += ["-CA", self.ca_file, "-CAkey", ca_key]
        node_command += ["-addext", "subjectAltName=IP:127.0.0.1"]
        for command in ca_command, node_command:
            subprocess.run(command, check=True, capture_output=True)
        keystore = self.key_file.read_text() + self.cert_file.read_text()
        (self.directory / "keystore.pem").write_text(keystore)


class Cluster(KafkaClients):
    """Three brokers and a controller, with replication factor 3 and `min.insync.replicas=2`."""

    def __init__(self, directory):
        controller_address, *addresses = (f"127.0.0.1:{port}" for port in find_free_ports(4))
        self.servers = ",".join(addresses)
        self._addresses = dict(enumerate(addresses, start=1))
        settings = _COMMON_SETTINGS | _get_replication_settings(3)
        settings["controller.quorum.voters"] = f"0@{controller_address}"

        def create_node(node_id, role, listener):
            identity = {"node.id": node_id, "process.roles": role, "listeners": listener}
            return KafkaNode(Path(directory, f"node-{node_id}"), settings | identity)

        self._controller = create_node(0, "controller", f"CONTROLLER://{controller_address}")
        self.brokers = {
            broker_id: create_node(broker_id, "broker", f"PLAINTEXT://{address}")
            for broker_id, address in self._addresses.items()
        }

    def __enter__(self):
        download_jars()
        cluster_id = _generate_id()
        try:
            for broker in self.brokers.values():
                broker.write_identity(cluster_id)
                broker.launch()
            self._controller.format_storage(cluster_id)
            self._controller.launch()
            self.restore()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self._controller, *self.brokers.values():
            node.kill()

    def restore(self):
        """Resume or restart every broker, and wait until every replica is in sync."""
        for broker in self.brokers.values():
            broker.resume() if broker.is_running else broker.launch()
        for broker_id, broker in self.brokers.items():
            broker.wait_until_ready(self._addresses[broker_id])
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not all(map(self._is_in_sync, self._addresses.values())):
            assert time.monotonic() < deadline, "the replicas did not catch up"
            time.sleep(0.3)

    def find_leader_id(self, topic, partition, *, via_broker=1):
        """Return the leader's id as the broker `via_broker` knows it, or -1 if there is none."""
        with KafkaAdminClient(bootstrap_servers=self._addresses[via_broker]) as admin:
            request = MetadataRequest(topics=[MetadataRequest.MetadataRequestTopic(name=topic)])
            [description] = admin._manager.run(admin._manager.send, request, via_broker).topics
        return {each.partition_index: each.leader_id for each in description.partitions}[partition]

    def get_leader(self, topic, partition=0):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while (leader_id := self.find_leader_id(topic, partition)) < 0:
            assert time.monotonic() < deadline, f"{topic}/{partition} has no leader"
            time.sleep(0.3)
        return self.brokers[leader_id]

    def get_transaction_coordinator(self):
        return self.get_leader("__transaction_state")

    def _is_in_sync(self, server):
        with KafkaAdminClient(bootstrap_servers=server) as admin:
            brokers = admin.describe_cluster()["brokers"]
            partitions = [each for topic in admin.describe_topics() for each in topic["partitions"]]
        return sum(not broker.get("is_fenced") for broker in brokers) == len(self.brokers) and all(
            each["leader_id"] >= 0 and len(each["isr_nodes"]) == len(each["replica_nodes"])
            for each in partitions
        )


if __name__ == "__main__":
    if is_available():
        download_jars()
    else:
        print("The Kafka tests will be skipped: they need Java, Maven and OpenSSL.")
