name: Checks

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

# The protocol's conformance vectors are not in this repository. With CI=true their absence fails.
env:
  CI: "false"

jobs:
  everything:
    name: Linters, and tests in real editors
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@stable
        with:
          components: clippy, rustfmt
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # As root, since one test makes network namespaces.
      - run: sudo env "PATH=$PATH" "CARGO_HOME=$HOME/.cargo" "RUSTUP_HOME=$HOME/.rustup" tests/run

  licences:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          command: check licenses sources

  archive:
    strategy:
      fail-fast: false
      matrix:
        # The oldest Ubuntu, so that the program runs with an older C library too.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@stable
      - run: cargo test --workspace --locked
      - run: scripts/check-packages
      - run: scripts/release-archive --output dist
      - uses: actions/upload-artifact@v4
        with:
          name: selvage-${{ matrix.os }}
          path: dist/
