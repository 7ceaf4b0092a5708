name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  change:
    uses: ./.github/workflows/stages.yml
    with:
      group: change
      minutes: 40
