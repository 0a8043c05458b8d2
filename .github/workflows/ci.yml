# Tests every change. A tag such as v1.2.0 then publishes the archives and the image.
name: CI

on:
  push:
    branches: [main]
    tags: ["v[0-9]*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # hack/test installs Debian's packages, and runs Docker engines of its own. Their
    # folders under /tmp cannot lie on the container's overlay file system.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init --cgroupns=host
      volumes: [/tmp]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # hack/test compares with the released commit
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
      - run: hack/test

  publish:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      - name: Build the archives
        run: hack/release "$VERSION"
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      # The Dockerfile cross-compiles, so no emulator is needed. A version with a hyphen is a pre-release.
      - name: Publish the image
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          tags=(--tag "$image:$VERSION")
          [[ $VERSION == *-* ]] || tags+=(--tag "$image:latest")
          docker buildx build --push --platform linux/amd64,linux/arm64 --build-arg "VERSION=$VERSION" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "${tags[@]}" .
      - name: Publish the archives
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--verify-tag --generate-notes)
          [[ $VERSION != *-* ]] || flags+=(--prerelease)
          gh release create "$VERSION" dist/* --repo "$GITHUB_REPOSITORY" "${flags[@]}"
