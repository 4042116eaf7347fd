---
- name: Keep the files that are there
  ansible.builtin.command:
    argv: [cp, --archive, --no-target-directory, "{{ item.path }}", "{{ item.work }}.old"]
  loop: "{{ apicheck_files | selectattr('existed') }}"
  loop_control:
    label: "{{ item.path }}"
  changed_when: false

- name: Learn the config's mode
  ansible.builtin.stat:
    path: "{{ apicheck_config_file }}"
  register: apicheck_old_config
  when: apicheck_new_config

- name: Switch, and switch back if the result is not sound
  block:
    - name: Install the binary
      ansible.builtin.command:
        argv: [mv, -f, "{{ apicheck_work }}.new", "{{ apicheck_path }}"]
      changed_when: true
      when: apicheck_new_binary

    - name: Install the config
      ansible.builtin.copy:
        src: "{{ apicheck_config_work }}.new"
        remote_src: true
        dest: "{{ apicheck_config_file }}"
        # A new one is private, since it may hold auth_pass.
        mode: "{{ apicheck_old_config.stat.mode | default('0600') }}"
      when: apicheck_new_config

    # Not a handler: its result must be known, and undone, before the next node is touched.
    - name: Reload keepalived
      ansible.builtin.command:
        argv: "{{ apicheck_reload_command }}"
      changed_when: true
      when: apicheck_reloads

    - name: Prove the node as it now runs
      ansible.builtin.command:
        argv: ["{{ apicheck_path }}", explain, --config, "{{ apicheck_keepalived_config }}"]
      register: apicheck_proof
      until: apicheck_proof.rc == 0
      retries: "{{ apicheck_settle_retries }}"
      delay: 2
      changed_when: false

  rescue:
    - name: Remember what failed
      ansible.builtin.set_fact:
        apicheck_failure: "{{ ansible_failed_result }}"

    - name: Put the old files back
      ansible.builtin.command:
        argv: "{{ ['mv', '-f', item.work ~ '.old', item.path] if item.existed else ['rm', '-f', item.path] }}"
      loop: "{{ apicheck_files }}"
      loop_control:
        label: "{{ item.path }}"
      changed_when: true

    - name: Reload keepalived with the old config
      ansible.builtin.command:
        argv: "{{ apicheck_reload_command }}"
      changed_when: true
      when: apicheck_reloads and apicheck_before[apicheck_keepalived_config].exists

    - name: Give up on the switch
      ansible.builtin.fail:
        msg: The old files are back.
