# A pod on the controller fetches a page from one on the worker, through a Service.
# The lab's pause image is busybox.
apiVersion: v1
kind: Service
metadata: {name: server}
spec:
  clusterIP: 10.43.0.80
  selector: {app: server}
  ports: [{port: 80}]
---
apiVersion: v1
kind: Pod
metadata: {name: server, labels: {app: server}}
spec:
  nodeSelector: {example.com/rack: r7}
  tolerations: [{operator: Exists}]
  containers:
    - name: server
      image: registry.k8s.io/pause:3.10.1
      command: [sh, -c, "echo hello from server >/index.html && exec httpd -f -h /"]
---
apiVersion: v1
kind: Pod
metadata: {name: client}
spec:
  nodeSelector: {node-role.kubernetes.io/control-plane: ""}
  tolerations: [{operator: Exists}]
  restartPolicy: Never
  containers:
    - name: client
      image: registry.k8s.io/pause:3.10.1
      command: [sh, -c, "until wget -q -T 5 -O - http://10.43.0.80/; do sleep 2; done"]
