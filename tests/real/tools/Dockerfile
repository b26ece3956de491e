FROM debian:trixie-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends attr curl libcap2-bin openssl python3 \
 && rm -rf /var/lib/apt/lists/*
