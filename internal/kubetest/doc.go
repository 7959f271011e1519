// Package kubetest holds the tests of the kubeadm profile, which run the real
// kubeadm, control plane and etcd in a lab. docs/kubernetes.md says what each
// shows, and what stands in for what. The k3s profile's tests share that lab, with
// a stand-in for k3s: see docs/k3s.md.
package kubetest
