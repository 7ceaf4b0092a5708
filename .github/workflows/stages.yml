# Runs each stage of a group in a job of its own. .ci/run says which stages the group has.
name: Stages

on:
  workflow_call:
    inputs:
      group:
        description: change or nightly
        type: string
        required: true
      minutes:
        description: The time limit of each stage
        type: number
        required: true

permissions:
  contents: read

jobs:
  list:
    runs-on: ubuntu-24.04
    outputs:
      stages: ${{ steps.list.outputs.stages }}
    steps:
      - uses: actions/checkout@v4
      - id: list
        env:
          GROUP: ${{ inputs.group }}
        run: echo "stages=$(.ci/run --list "$GROUP" | jq -Rnc '[inputs]')" >>"$GITHUB_OUTPUT"

  stage:
    name: ${{ matrix.stage }}
    needs: list
    strategy:
      fail-fast: false
      matrix:
        stage: ${{ fromJSON(needs.list.outputs.stages) }}
    runs-on: ubuntu-24.04
    timeout-minutes: ${{ inputs.minutes }}
    container:
      image: debian:12
      # Only the system tests need privileges, for network namespaces and a tmpfs.
      options: --init ${{ (startsWith(matrix.stage, 'system') || matrix.stage == 'chaos') && '--privileged' || '' }}
    steps:
      - name: Install the tools that .ci/run starts from
        run: |
          apt-get update -q
          apt-get install -y -q --no-install-recommends ca-certificates curl bzip2 git maven openjdk-17-jdk-headless procps
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run "$STAGE"
        env:
          STAGE: ${{ matrix.stage }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.stage }}
          path: |
            **/target/*-reports/
            **/target/jazzer/
