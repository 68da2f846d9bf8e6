name: CI
on:
  push: {branches: [main]}
  pull_request:
permissions: {contents: read}
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env: {CHROMIUM: google-chrome}
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0} # tests/release/check reads the releases from the history.
      - uses: actions/setup-go@v5
        with: {go-version: "1.26"}
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - run: .ci/run
