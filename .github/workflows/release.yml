# Builds and tests the sdist and the wheels. A tag such as v0.1.0 also attaches them to a draft
# release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - run: pipx run build # builds a wheel from the sdist, which checks that it is whole
      - uses: actions/upload-artifact@v6
        with:
          name: sdist
          path: dist/*.tar.gz

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-15-intel, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"

      # Homebrew's libomp needs the runner's own macOS, which would shut out older ones.
      - if: runner.os == 'macOS'
        uses: mamba-org/setup-micromamba@v2
      - name: Get libomp
        if: runner.os == 'macOS'
        run: |
          micromamba create -y -p "$RUNNER_TEMP/openmp" -c conda-forge llvm-openmp=19
          echo "OpenMP_ROOT=$RUNNER_TEMP/openmp" >> "$GITHUB_ENV"

      - name: Find the Windows SDK for clang-cl
        if: runner.os == 'Windows'
        uses: ilammy/msvc-dev-cmd@v1

      - run: python -m pip install "cibuildwheel==4.4.*"
      - run: python -m cibuildwheel
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl

  release:
    if: github.ref_type == 'tag'
    needs: [sdist, wheels]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
