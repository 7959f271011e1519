kubernetes_version: v1.34.3+k3s1
oldest_kubernetes_version: v1.31.0
downloads:
  - arch: x86_64
    path: k3s/{version}/{arch}/k3s
    url: https://github.com/k3s-io/k3s/releases/download/{version}/k3s
    sha256_url: https://github.com/k3s-io/k3s/releases/download/{version}/sha256sum-amd64.txt
  - arch: aarch64
    path: k3s/{version}/{arch}/k3s
    url: https://github.com/k3s-io/k3s/releases/download/{version}/k3s-arm64
    sha256_url: https://github.com/k3s-io/k3s/releases/download/{version}/sha256sum-arm64.txt
