apiVersion: v1
kind: Config
current-context: check
clusters:
- name: local
  cluster: &cluster {server: "https://192.0.2.100:6443", certificate-authority-data: Y2E=}
- name: files
  cluster: {<<: *cluster, certificate-authority: pki/ca.crt, certificate-authority-data: ""}
contexts:
- {name: check, context: {cluster: local, user: check}}
- {name: other, context: {cluster: files, user: plugin}}
users:
- name: check
  user:
    client-certificate: ../check.crt
    client-key-data: |
      a2V5
    tokenFile: token
    token: abc
    username: me
- {name: plugin, user: {exec: {command: login}, auth-provider: {name: oidc}}}
