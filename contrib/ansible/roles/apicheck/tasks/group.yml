---
- name: Read the config of each node of the group
  ansible.builtin.slurp:
    path: "{{ apicheck_keepalived_config }}"
  delegate_to: "{{ item }}"
  # With --limit too, a new node must learn how the others talk.
  loop: "{{ groups.keepalived | default([]) | union(ansible_play_hosts_all) | sort }}"
  register: apicheck_group_files
  failed_when: false
  # A config may hold auth_pass.
  no_log: true

- name: Learn which interface has the default route
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", network]
  when: not apicheck_own_config and not apicheck_interface

- name: Insist on a config that the role can carry over whole
  ansible.builtin.assert:
    that: not item.is_so
    fail_msg: >-
      The role cannot write {{ apicheck_keepalived_config }} on {{ inventory_hostname }}, because {{ item.reason }}.
      Nothing was changed. You can give the whole config as apicheck_keepalived_template.
    quiet: true
  loop: "{{ apicheck_obstacles }}"
  loop_control:
    label: "{{ item.reason }}"

- name: Say what the group's own timing costs
  ansible.builtin.debug:
    msg: >-
      The group keeps its VRRP version and advert_int, because nodes that differ in them both take the VIP.
      A failover after a power loss takes about 3.5 times advert_int. The manual says how to change them.
  when: apicheck_kept_settings | select('search', 'advert_int +0[.]') | list | length == 0
