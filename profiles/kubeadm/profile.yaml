kubernetes_version: v1.34.3
# Earlier ones insist on conntrack, which Fedora CoreOS lacks.
oldest_kubernetes_version: v1.32.0
downloads:
  - path: kubernetes/{version}/{arch}/kubeadm
    url: https://dl.k8s.io/release/{version}/bin/linux/{goarch}/kubeadm
    sha256_url: https://dl.k8s.io/release/{version}/bin/linux/{goarch}/kubeadm.sha256
  - path: kubernetes/{version}/{arch}/kubelet
    url: https://dl.k8s.io/release/{version}/bin/linux/{goarch}/kubelet
    sha256_url: https://dl.k8s.io/release/{version}/bin/linux/{goarch}/kubelet.sha256
  - path: kubernetes/{version}/{arch}/kubectl
    url: https://dl.k8s.io/release/{version}/bin/linux/{goarch}/kubectl
    sha256_url: https://dl.k8s.io/release/{version}/bin/linux/{goarch}/kubectl.sha256
  - path: cni-plugins/v1.8.0/{arch}/cni-plugins.tgz
    url: https://github.com/containernetworking/plugins/releases/download/v1.8.0/cni-plugins-linux-{goarch}-v1.8.0.tgz
    sha256_url: https://github.com/containernetworking/plugins/releases/download/v1.8.0/cni-plugins-linux-{goarch}-v1.8.0.tgz.sha256
