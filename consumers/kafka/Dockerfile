# From the top of the checkout: docker build -f consumers/kafka/Dockerfile -t textshoal .
FROM rust:1.100-slim-trixie AS rust

FROM python:3.14-trixie AS build
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
WORKDIR /src
COPY Cargo.toml Cargo.lock pyproject.toml README.md LICENSE ./
COPY rust_core rust_core
COPY python python
RUN python -m venv /opt/textshoal && /opt/textshoal/bin/pip install --no-cache-dir ".[kafka,server]"

FROM python:3.14-slim-trixie
COPY --from=build /opt/textshoal /opt/textshoal
COPY consumers/kafka/*.py consumers/kafka/textshoal.toml /etc/textshoal/
RUN useradd --system --create-home --home-dir /var/lib/textshoal textshoal
ENV PATH=/opt/textshoal/bin:$PATH
USER textshoal
WORKDIR /var/lib/textshoal
VOLUME /var/lib/textshoal
CMD ["textshoal", "run", "--config", "/etc/textshoal/textshoal.toml"]
