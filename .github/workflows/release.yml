name: Release
on:
  push: {tags: ["v*"]}
permissions: {contents: read}
jobs:
  build:
    strategy:
      matrix:
        include:
          # The binary runs with the runner's C library or any later one, so the oldest runners are best.
          - {runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu}
          - {runner: macos-latest, target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component llvm-tools && rustup default 1.95
      - run: tools/build-tuned
      - run: target/tuned/towtank run scenarios
      - run: tar -czf "towtank-${{ matrix.target }}.tar.gz" LICENSE-APACHE LICENSE-MIT -C target/tuned towtank
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: towtank-*.tar.gz
  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions: {contents: write}
    steps:
      - uses: actions/download-artifact@v4
        with: {merge-multiple: true}
      - run: sha256sum towtank-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag towtank-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
