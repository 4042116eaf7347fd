name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml
    with:
      rust: 1.95.0

  # Publishes the very files that the tests ran.
  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Check the files against their sums and the tag
        working-directory: dist
        run: |
          sha256sum --check SHA256SUMS
          chmod +x apicheck-x86_64-unknown-linux-musl
          test "$(./apicheck-x86_64-unknown-linux-musl --version)" = "apicheck ${GITHUB_REF_NAME#v}"
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes dist/*
