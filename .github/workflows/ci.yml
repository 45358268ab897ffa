name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 25
    container:
      # Debian 12, for its ActiveMQ package.
      image: node:20-bookworm
      # Multicast tests make network namespaces of their own, and the journal's tests trace a broker.
      options: --init --cap-add SYS_ADMIN --cap-add NET_ADMIN --cap-add SYS_PTRACE
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
