// Package kubetest holds the tests of the kubeadm profile, which run the real
// kubeadm, control plane and etcd in a lab. docs/kubernetes.md says what each
// shows, and what stands in for what.
package kubetest
