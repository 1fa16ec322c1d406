"""Sources and sinks: files, Kafka and feeds."""
