# Goes in /etc/kubernetes/manifests on each control-plane node, with keepalived.conf in
# /etc/keepalived. apicheck is static, so it runs in any image and needs nothing from it.
apiVersion: v1
kind: Pod
metadata:
  name: keepalived
  namespace: kube-system
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  containers:
    - name: keepalived
      # EDIT: an image that you trust, with keepalived 2 on its PATH.
      image: osixia/keepalived:2.0.20
      # keepalived must be process 1, since apicheck logs to /proc/1/fd/2.
      command:
        - keepalived
        - --dont-fork
        - --log-console
        - --use-file=/etc/keepalived/keepalived.conf
      securityContext:
        capabilities:
          # Keep the runtime's SETGID and SETUID too. Without them keepalived cannot start the
          # check, and counts that as a pass. SYS_NICE is for vrrp_priority.
          add: [NET_ADMIN, NET_BROADCAST, NET_RAW, SYS_NICE]
      volumeMounts:
        - name: config
          mountPath: /etc/keepalived
          readOnly: true
        - name: apicheck
          mountPath: /usr/libexec/keepalived
          readOnly: true
        - name: ca
          mountPath: /etc/kubernetes/pki/ca.crt
          readOnly: true
        - name: state
          mountPath: /run/apicheck
  volumes:
    - name: config
      hostPath:
        path: /etc/keepalived
        type: Directory
    # The directory and not the file, so that the pod sees an upgrade.
    - name: apicheck
      hostPath:
        path: /usr/libexec/keepalived
        type: Directory
    # The file and not the directory, which holds the CA's key. kubeadm writes it before it
    # starts the kubelet.
    - name: ca
      hostPath:
        path: /etc/kubernetes/pki/ca.crt
        type: File
    - name: state
      hostPath:
        path: /run/apicheck
        type: DirectoryOrCreate
