---
galaxy_info:
  role_name: apicheck
  namespace: apicheck
  author: The apicheck authors
  description: Install apicheck and prove it before keepalived is reloaded
  license: MIT OR Apache-2.0
  min_ansible_version: "2.15"
dependencies: []
