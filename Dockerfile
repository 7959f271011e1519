# docs/packages.md says how to run it. The tests cannot pull a base image, so they put a
# folder in the place of the first stage, with --build-context files=DIR.
FROM --platform=$BUILDPLATFORM golang:1.26-trixie AS files
RUN apt-get update && apt-get install --yes --no-install-recommends ipxe ca-certificates libcap2-bin
# go.mod may ask for a later patch release than the image has.
ENV GOTOOLCHAIN=auto CGO_ENABLED=0
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /rackwake ./cmd/rackwake && \
    packaging/image-root /rackwake /image

FROM scratch
COPY --from=files /image/root/ /
# A new named volume takes this folder's owner.
COPY --from=files --chown=65532:65532 /image/site/ /site/
ENV PATH=/usr/bin
USER 65532:65532
WORKDIR /site
ENTRYPOINT ["/usr/bin/rackwake"]
CMD ["serve"]
