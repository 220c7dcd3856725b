# From the repository's root: docker build -f deploy/Dockerfile -t casework .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --release --locked -p casework && cp target/release/casework /casework

FROM debian:bookworm-slim
# curl is for the health check.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 10001 --group 10001 /var/lib/casework
COPY --from=build /casework /usr/local/bin/casework
USER 10001:10001
WORKDIR /var/lib/casework
# Off loopback, `api` and `dev` start only with tokens or single sign-on.
ENV CASEWORK_LISTEN=0.0.0.0:8080 CASEWORK_LOG_FORMAT=json
EXPOSE 8080
# With --tls-cert the port serves HTTPS, under a certificate that does not name 127.0.0.1.
HEALTHCHECK --interval=5s --timeout=3s \
    CMD curl --fail --silent http://127.0.0.1:8080/readyz || curl --fail --silent --insecure https://127.0.0.1:8080/readyz
ENTRYPOINT ["casework"]
