name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    # The tests need root, network namespaces, a tmpfs and Debian's packages.
    container:
      image: debian:12
      options: --privileged --init
    steps:
      - name: Install the tools that .ci/run starts from
        run: |
          apt-get update -q
          apt-get install -y -q --no-install-recommends ca-certificates curl bzip2 git maven openjdk-17-jdk-headless procps
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
