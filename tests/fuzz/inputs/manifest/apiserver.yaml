apiVersion: v1
kind: Pod
metadata: {name: kube-apiserver, namespace: kube-system}
spec:
  containers:
  - name: kube-apiserver
    command: &command
    - kube-apiserver
    - --etcd-servers=https://$(IP):2379,http:///127.0.0.1:2379
    - "--client-ca-file=/etc/kubernetes/pki/ca\x2ecrt é"
    - '--tls-cert-file=it''s'
    - >-
      --secure-port=6443
      $$(IP)
    - --a: b
    args: *command
    env:
    - {name: IP, value: 192.0.2.11}
    - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    volumeMounts:
    - {mountPath: /etc/kubernetes/pki, name: pki, subPath: a}
  volumes:
  - name: pki
    hostPath: {path: /etc/kubernetes/pki}
