name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
    inputs:
      rust:
        description: The exact release of Rust to build with
        type: string
        required: true

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # The lab takes its servers from Debian, and makes network and mount namespaces.
    container:
      image: rust:${{ inputs.rust || 1 }}-bookworm
      options: --privileged
    timeout-minutes: 60
    env:
      # A release takes no other version of a tool, and builds both of its binaries twice.
      PINNED: ${{ inputs.rust }}
      REBUILD: x86_64 aarch64
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade test builds the previous release.
          fetch-depth: 0
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup component add clippy rustfmt
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run
      # Only the release workflow names a Rust.
      - run: make test-release
        if: inputs.rust
      - uses: actions/upload-artifact@v4
        if: inputs.rust
        with:
          name: dist
          path: dist
          if-no-files-found: error

  # Apart, so that a new advisory does not hide the result of the tests.
  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: make audit
