ARG BUILDER=golang:1.26

# The legacy builder sets no BUILDPLATFORM, and reads a bare "linux" as the engine's own.
FROM --platform=${BUILDPLATFORM:-linux} ${BUILDER} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=dev
RUN GOOS=${TARGETOS} GOARCH=${TARGETARCH} hack/rootfs /rootfs "${VERSION}"

# hack/image reuses this stage, with /rootfs built on the host.
FROM scratch
COPY --from=build /rootfs/ /
ENV PATH=/usr/local/bin
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["waggle", "healthcheck"]
ENTRYPOINT ["waggle"]
