# A stand-alone relay. From the repository's root:
#
#   docker build -f deploy/Dockerfile -t selvage-relay .
#   docker run --read-only -p 127.0.0.1:8080:8080 selvage-relay

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin selvage

FROM debian:bookworm-slim
COPY --from=build /source/target/release/selvage /usr/local/bin/selvage
USER 65534:65534
EXPOSE 8080
# Arguments after the image's name are further flags.
ENTRYPOINT ["selvage", "serve", "--listen", "0.0.0.0:8080"]
