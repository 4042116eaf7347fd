---
- name: Roll apicheck out to the nodes that run keepalived
  hosts: keepalived
  become: true
  gather_facts: false
  serial: 1
  any_errors_fatal: true
  roles:
    - apicheck
