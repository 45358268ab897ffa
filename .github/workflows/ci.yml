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
    timeout-minutes: 20
    container:
      # Debian 12, for its ActiveMQ package.
      image: node:20-bookworm
      # Multicast tests make network namespaces of their own.
      options: --init --cap-add SYS_ADMIN --cap-add NET_ADMIN
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
