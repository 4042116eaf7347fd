---
- name: Prove the candidate, then switch to it
  block:
    - name: Create the missing directories
      ansible.builtin.file:
        path: "{{ item }}"
        state: directory
        owner: "{{ apicheck_state_user if item == apicheck_state_directory else 'root' }}"
        mode: "0755"
      loop: "{{ apicheck_new_directories }}"

    - name: Stage the binary
      ansible.builtin.copy:
        src: "{{ apicheck_source }}"
        dest: "{{ item }}"
        owner: root
        group: root
        mode: "0755"
      # The proof vets the real path as keepalived would, so a first install fills that too.
      loop: "{{ [apicheck_work ~ '.new'] + ([apicheck_path] if apicheck_first_install else []) }}"

    - name: Stage the config
      ansible.builtin.template:
        src: "{{ apicheck_template }}"
        dest: "{{ apicheck_config_work }}.new"
        mode: "0600"
      when: apicheck_new_config

    # Given the config in use, explain would also judge the daemon, which the switch may cure.
    - name: Stage the node's own config
      ansible.builtin.command:
        argv: [install, -m, "600", "{{ apicheck_keepalived_config }}", "{{ apicheck_config_work }}.new"]
      changed_when: false
      when: not apicheck_new_config

    # explain replays the check with its own executable, so this tries the new binary.
    - name: Prove the candidate
      ansible.builtin.command:
        argv: ["{{ apicheck_work }}.new", explain, --config, "{{ apicheck_config_work }}.new"]
      register: apicheck_proof
      changed_when: false

    - name: Look at the node as it is
      ansible.builtin.command:
        argv: "{{ [apicheck_work ~ '.new'] + apicheck_explain + ['--json'] }}"
      register: apicheck_first_look
      changed_when: false
      failed_when: false

    # To explain this is only a warning, since clients work until the balancer dies.
    - name: Refuse a check that no longer looks at the balancer
      ansible.builtin.fail:
        msg: "The new check would pass while the balancer is down.\n{{ apicheck_proof.stdout }}"
      when:
        - "'[wrong-layer]' in apicheck_proof.stdout"
        - "'wrong-layer' not in apicheck_report_before.findings | map(attribute='id')"

    # Only without --config is a keepalived that is down an error.
    - name: Ask whether keepalived died of its config
      ansible.builtin.command:
        argv: ["{{ apicheck_work }}.new", explain, --json, --listen, "0"]
      register: apicheck_autopsy
      changed_when: false
      failed_when: false
      when: apicheck_new_config and not apicheck_ran_before

    - name: Switch to the candidate
      ansible.builtin.import_tasks: switch.yml

  rescue:
    - name: Remove what was not there before
      ansible.builtin.file:
        path: "{{ item }}"
        state: absent
      loop: "{{ ([apicheck_path] if apicheck_first_install else []) + apicheck_new_directories }}"

    - name: Stop the rollout
      ansible.builtin.fail:
        msg: "{{ apicheck_report | select | join(apicheck_newline) }}"
      vars:
        apicheck_newline: "\n"
        apicheck_result: "{{ apicheck_failure | default(ansible_failed_result) }}"
        apicheck_report:
          - "The rollout stopped at {{ inventory_hostname }}, because this failed:"
          - "{{ apicheck_result.cmd | default([]) | join(' ') }}"
          - "{{ apicheck_result.stdout | default('') }}"
          - "{{ apicheck_result.stderr | default('') }}"
          - "{{ apicheck_result.msg | default('') }}"
          - "{{ ansible_failed_result.msg if apicheck_failure is defined else 'Nothing was changed.' }}"

  always:
    - name: Remove the staged files
      ansible.builtin.command:
        argv: [rm, -f, "{{ apicheck_work }}.new", "{{ apicheck_config_work }}.new"]
      changed_when: false

- name: Remove the old files
  ansible.builtin.command:
    argv: [rm, -f, "{{ apicheck_work }}.old", "{{ apicheck_config_work }}.old"]
  changed_when: false
