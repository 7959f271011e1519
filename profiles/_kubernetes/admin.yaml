# The account behind `rackwake kubeconfig`.
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: kube-system, name: rackwake-admin}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata: {namespace: kube-system, name: rackwake-admin}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rackwake-admin}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, namespace: kube-system, name: rackwake-admin}
