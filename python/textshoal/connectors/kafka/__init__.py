"""Kafka topics as a source and a sink. Only `options` can be imported without kafka-python."""
