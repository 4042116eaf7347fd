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
      register: apicheck_reloaded
      changed_when: true
      when: apicheck_reloads

    - name: Start a keepalived that the old config killed
      ansible.builtin.command:
        argv: "{{ apicheck_start_command }}"
      changed_when: true
      when: apicheck_died_of_config

    # A keepalived that has exited will not come back, so it is not waited for.
    - name: Wait for the node to settle
      ansible.builtin.command:
        argv: "{{ [apicheck_path] + apicheck_explain + ['--json'] }}"
      register: apicheck_second_look
      until: apicheck_is_proven or (apicheck_ran_before and not apicheck_runs_now)
      retries: "{{ apicheck_settle_retries }}"
      delay: 2
      changed_when: false
      failed_when: false
      ignore_errors: true # noqa: ignore-errors

    # keepalived exits a moment after it has read a config that it cannot use.
    - name: Confirm that keepalived is still running
      ansible.builtin.command:
        argv: [test, -d, "/proc/{{ apicheck_report_now.keepalived.pid }}"]
      register: apicheck_alive
      changed_when: false
      failed_when: false
      when: apicheck_is_proven and apicheck_runs_now

    - name: Say what is wrong with the node as it now runs
      ansible.builtin.command:
        argv: "{{ [apicheck_path] + apicheck_explain }}"
      changed_when: false
      failed_when: true
      when: not apicheck_is_proven or apicheck_alive.rc | default(0) != 0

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

    - name: See whether keepalived outlived a reload that failed
      ansible.builtin.command:
        argv: [test, -d, "/proc/{{ apicheck_report_now.keepalived.pid }}"]
      register: apicheck_survivor
      changed_when: false
      failed_when: false
      when: apicheck_ran_before and apicheck_reloaded.rc | default(0) != 0

    - name: Start a keepalived that the switch killed
      ansible.builtin.command:
        argv: "{{ apicheck_start_command }}"
      changed_when: true
      when:
        - apicheck_ran_before
        - apicheck_survivor.rc | default(0) != 0 or not apicheck_runs_now or apicheck_alive.rc | default(0) != 0

    - name: Give up on the switch
      ansible.builtin.fail:
        msg: The old files are back.
