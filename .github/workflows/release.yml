name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2022, target: x86_64-pc-windows-msvc }
          - { runner: windows-11-arm, target: aarch64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: PyO3/maturin-action@v1
        env:
          # The release profile spares the builder's time. Optimising every crate makes the program a third smaller.
          RUSTFLAGS: -Copt-level=3
        with:
          target: ${{ matrix.target }}
          rust-toolchain: "1.95"
          # On Linux it builds in a container with this glibc.
          manylinux: "2_28"
          args: --release --out dist
      - name: Run a night on the example, from the wheel
        run: |
          python -m pip install --no-index dist/*.whl
          toolhone run
          toolhone load --session check
      - run: python packaging/pack.py ${{ matrix.target }} dist/*.whl --out packed && cp dist/*.whl packed
      # Every target makes the same launcher, and Windows would not mark it as a program.
      - if: matrix.target != 'x86_64-unknown-linux-gnu'
        run: rm packed/toolhone-[0-9]*.tgz
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: packed

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Archives
        run: |
          sha256sum ./*.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz SHA256SUMS
          mkdir wheels && mv ./*.whl wheels
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - name: npm, the launcher last
        run: for package in ./toolhone-[a-z]*.tgz ./toolhone-[0-9]*.tgz; do npm publish "$package"; done
