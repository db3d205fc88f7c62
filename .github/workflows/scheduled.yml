# The checks that are too slow for every push.
name: Scheduled

on:
  schedule:
    - cron: "17 2 * * 0"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.command }}
    strategy:
      fail-fast: false
      matrix:
        command:
          - sanitize address
          - sanitize thread
          - fuzz decoder
          - fuzz handlers
          - fuzz store
          - zoo
          - zoo more
    runs-on: ubuntu-24.04
    container:
      image: debian:12
      # The tests kill daemons, and something must reap them. TSan turns off address randomization,
      # which Docker's default seccomp profile forbids.
      options: >-
        --init ${{ matrix.command == 'sanitize thread' && '--security-opt seccomp=unconfined' || '' }}
    timeout-minutes: 300
    steps:
      - run: apt-get update && apt-get install --yes ca-certificates git
      - uses: actions/checkout@v4
      - run: ./dev ${{ matrix.command }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.command }}
          path: |
            build/sanitize-*/report.*
            build/fuzz/finding-*
          if-no-files-found: ignore
