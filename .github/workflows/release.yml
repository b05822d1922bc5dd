# Builds wheels, binaries and the R tarball for a tag, and attaches them to a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: { python-version: "3.10" }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Build the binary, and judge the catalogue with it
        run: |
          cargo install --locked --path . --root staged
          staged/bin/latentcheck check
          mkdir dist
          cp LICENSE-* staged/bin
          tar -C staged/bin -czf "dist/latentcheck-${{ matrix.target }}.tar.gz" .
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist
          rust-toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
          manylinux: auto
      - name: Install the wheel, and judge the catalogue with it
        run: |
          pip install --no-index --find-links dist latentcheck
          python -c "import latentcheck; assert latentcheck.check()"
      - uses: actions/upload-artifact@v6
        with: { name: "${{ matrix.target }}", path: dist }

  r:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: .ci/r
      - uses: actions/upload-artifact@v6
        with: { name: r, path: target/r/latentcheck_*.tar.gz }

  draft:
    if: github.ref_type == 'tag'
    needs: [build, r]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with: { path: dist, merge-multiple: true }
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --repo "$GITHUB_REPOSITORY" --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
