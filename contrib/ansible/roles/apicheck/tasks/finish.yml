---
- name: Say that keepalived is not running
  ansible.builtin.debug:
    msg: keepalived is not running on {{ inventory_hostname }}. Its config is proven, and it can be started.
  when: not apicheck_runs_now

- name: Remember to come back if the node shares a fault with the others
  ansible.builtin.set_fact:
    apicheck_last_proof: "{{ [apicheck_path] + apicheck_explain }}"
  when: apicheck_errors_now | length > 0

- name: Prove those nodes, now that every node has had its turn
  ansible.builtin.command:
    argv: "{{ hostvars[item].apicheck_last_proof }}"
  delegate_to: "{{ item }}"
  loop: "{{ ansible_play_hosts_all }}"
  register: apicheck_group_proof
  until: apicheck_group_proof.rc == 0
  retries: "{{ apicheck_settle_retries }}"
  delay: 2
  changed_when: false
  when:
    - inventory_hostname == ansible_play_hosts_all | last
    - hostvars[item].apicheck_last_proof is defined
