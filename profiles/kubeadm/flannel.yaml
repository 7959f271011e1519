# The pod network. rackwake-act fills in the CIDR, and applies this once.
apiVersion: v1
kind: Namespace
metadata:
  name: kube-flannel
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: kube-flannel, name: flannel}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: flannel}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: flannel}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: flannel}
subjects:
  - {kind: ServiceAccount, namespace: kube-flannel, name: flannel}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: kube-flannel, name: flannel}
data:
  net-conf.json: |
    {"Network": "@POD_CIDR@", "Backend": {"Type": "vxlan"}}
  10-flannel.conflist: |
    {
      "name": "pods",
      "cniVersion": "1.0.0",
      "plugins": [
        {"type": "flannel", "delegate": {"isDefaultGateway": true, "hairpinMode": true}},
        {"type": "portmap", "capabilities": {"portMappings": true}}
      ]
    }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {namespace: kube-flannel, name: flannel}
spec:
  selector:
    matchLabels: {app: flannel}
  template:
    metadata:
      labels: {app: flannel}
    spec:
      serviceAccountName: flannel
      priorityClassName: system-node-critical
      hostNetwork: true
      # No Node is Ready without it, whatever its taints.
      tolerations: [{operator: Exists}]
      initContainers:
        - name: plugin
          image: ghcr.io/flannel-io/flannel-cni-plugin:v1.8.0-flannel1
          command: [cp, -f, /flannel, /host/bin/flannel]
          volumeMounts:
            - {name: cni-bin, mountPath: /host/bin}
        - name: config
          image: ghcr.io/flannel-io/flannel:v0.27.4
          command: [cp, -f, /etc/kube-flannel/10-flannel.conflist, /host/net.d/]
          volumeMounts:
            - {name: config, mountPath: /etc/kube-flannel}
            - {name: cni-config, mountPath: /host/net.d}
      containers:
        - name: flannel
          image: ghcr.io/flannel-io/flannel:v0.27.4
          # The Node's address, not that of whichever interface has the default route.
          command: [/opt/bin/flanneld, --kube-subnet-mgr, --ip-masq, --iface=$(NODE_ADDRESS)]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NODE_ADDRESS, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          resources:
            requests: {cpu: 100m, memory: 50Mi}
          securityContext:
            capabilities: {add: [NET_ADMIN, NET_RAW]}
          volumeMounts:
            - {name: config, mountPath: /etc/kube-flannel}
            - {name: run, mountPath: /run/flannel}
            - {name: xtables-lock, mountPath: /run/xtables.lock}
      volumes:
        - {name: config, configMap: {name: flannel}}
        - {name: cni-bin, hostPath: {path: /opt/cni/bin, type: DirectoryOrCreate}}
        - {name: cni-config, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}
        - {name: run, hostPath: {path: /run/flannel, type: DirectoryOrCreate}}
        - {name: xtables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
