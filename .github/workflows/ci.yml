name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # One job for each version of torch, since each takes several gigabytes of the runner's disk.
        steps: [lint, quick slow acceptance sanitize, oldest nvrtc]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the aarch64 compiler and emulator
        if: contains(matrix.steps, 'slow')
        run: sudo apt-get update && sudo apt-get install -y --no-install-recommends g++-aarch64-linux-gnu qemu-user
      - run: .ci/run ${{ matrix.steps }}
