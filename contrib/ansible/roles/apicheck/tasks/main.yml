---
- name: Insist on one node at a time
  ansible.builtin.assert:
    that: ansible_play_batch | length == 1
    fail_msg: "Set `serial: 1` on the play, so that a bad change stops at the first node."
    quiet: true

- name: Learn the architecture
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", platform]

- name: See what is there
  ansible.builtin.stat:
    path: "{{ item }}"
    get_attributes: false
    get_checksum: false
    get_mime: false
  loop: "{{ apicheck_directories + [apicheck_path, apicheck_keepalived_config] }}"
  register: apicheck_stats

- name: Compare the binary
  ansible.builtin.copy:
    src: "{{ apicheck_source }}"
    dest: "{{ apicheck_path }}"
    owner: root
    group: root
    mode: "0755"
  check_mode: true
  register: apicheck_binary_diff

- name: Learn what the role's own config must keep
  ansible.builtin.include_tasks: group.yml
  when: apicheck_writes_config

- name: Compare the config # noqa: risky-file-permissions
  ansible.builtin.template:
    src: "{{ apicheck_template }}"
    dest: "{{ apicheck_config_file }}"
  check_mode: true
  register: apicheck_config_diff
  when: apicheck_template | length > 0

- name: Change the node
  ansible.builtin.include_tasks: change.yml
  when:
    - apicheck_new_binary or apicheck_new_config
    - not ansible_check_mode

- name: Prove a node that needs no change
  when:
    - not (apicheck_new_binary or apicheck_new_config)
    - not ansible_check_mode
  block:
    - name: Look at the node
      ansible.builtin.command:
        argv: "{{ [apicheck_path] + apicheck_explain + ['--json'] }}"
      register: apicheck_first_look
      changed_when: false
      failed_when: false

    - name: Stop at a fault of this node's own
      ansible.builtin.command:
        argv: "{{ [apicheck_path] + apicheck_explain }}"
      changed_when: false
      when: not apicheck_is_proven

- name: Create the state directory
  ansible.builtin.file:
    path: "{{ apicheck_state_directory }}"
    state: directory
    owner: "{{ apicheck_state_user }}"
    mode: "{{ apicheck_state_mode }}"

- name: Create the directory for tmpfiles.d entries # noqa: risky-file-permissions
  ansible.builtin.file:
    path: "{{ apicheck_tmpfiles | dirname }}"
    state: directory

- name: Create the state directory at each boot
  ansible.builtin.copy:
    content: "d {{ apicheck_state_directory }} {{ apicheck_state_mode }} {{ apicheck_state_user }} {{ apicheck_state_group }} -\n"
    dest: "{{ apicheck_tmpfiles }}"
    mode: "0644"
    # An entry that is there may name a user for the next boot, so root does not replace it unasked.
    force: "{{ apicheck_state_owner | length > 0 or apicheck_state_user != 'root' }}"

- name: See whether the node has Debian's unit of keepalived
  ansible.builtin.command:
    argv: [test, -e, /etc/debian_version, -a, -e, /lib/systemd/system/keepalived.service]
  register: apicheck_debian_unit
  check_mode: false
  changed_when: false
  failed_when: false

- name: Keep systemd from killing the notify_stop hook
  when: apicheck_debian_unit.rc == 0
  block:
    - name: Create the directory for the drop-in # noqa: risky-file-permissions
      ansible.builtin.file:
        path: "{{ apicheck_drop_in | dirname }}"
        state: directory

    - name: Install the drop-in
      ansible.builtin.copy:
        content: "[Service]\nKillMode=mixed\n"
        dest: "{{ apicheck_drop_in }}"
        mode: "0644"
      register: apicheck_drop_in_diff

    - name: Make a running systemd read it # noqa: no-handler command-instead-of-module
      ansible.builtin.command:
        argv: [systemctl, daemon-reload]
        removes: /run/systemd/system
      when: apicheck_drop_in_diff is changed

- name: Put apicheck on PATH
  ansible.builtin.file:
    path: /usr/bin/apicheck
    src: ../libexec/keepalived/apicheck
    state: link
    follow: false
    # In check mode, the target may not be there yet.
    force: "{{ ansible_check_mode }}"

- name: Finish with this node
  ansible.builtin.include_tasks: finish.yml
  when: not ansible_check_mode
