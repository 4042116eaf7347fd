---
apicheck_path: /usr/libexec/keepalived/apicheck
apicheck_state_directory: /run/apicheck
apicheck_tmpfiles: /etc/tmpfiles.d/apicheck.conf
apicheck_drop_in: /etc/systemd/system/keepalived.service.d/apicheck.conf
apicheck_source: "{{ apicheck_dist }}/apicheck-{{ ansible_facts.architecture }}-unknown-linux-musl"

# What each path was before the role ran.
apicheck_before: >-
  {{ dict(apicheck_stats.results | map(attribute='item') | zip(apicheck_stats.results | map(attribute='stat'))) }}

# The state directory keeps what it has, so that a check which runs as another user can still write.
apicheck_state_before: "{{ apicheck_before[apicheck_state_directory] }}"
apicheck_state_user: >-
  {{ apicheck_state_owner or apicheck_state_before.pw_name | default(apicheck_state_before.uid | default('root')) }}
apicheck_state_group: "{{ apicheck_state_before.gr_name | default(apicheck_state_before.gid | default('root')) }}"
apicheck_state_mode: "{{ apicheck_state_before.mode | default('0755') }}"

# A config that is a symbolic link stays one.
apicheck_config_file: "{{ apicheck_before[apicheck_keepalived_config].lnk_source | default(apicheck_keepalived_config) }}"

# Working files lie beside the real ones, where relative includes and SELinux labels are the
# same. The leading dot keeps them out of an `include *`.
apicheck_work: "{{ apicheck_path | dirname }}/.apicheck"
apicheck_config_work: "{{ apicheck_keepalived_config | dirname }}/.{{ apicheck_keepalived_config | basename }}"

apicheck_new_binary: "{{ apicheck_binary_diff is changed }}"
apicheck_new_config: "{{ apicheck_config_diff is changed }}"
apicheck_first_install: "{{ not apicheck_before[apicheck_path].exists }}"

# keepalived drops a script that is missing when it loads, so a first install needs a reload too.
apicheck_reloads: "{{ apicheck_new_config or apicheck_first_install }}"

# Parents come first.
apicheck_directories:
  - /usr/libexec
  - "{{ apicheck_path | dirname }}"
  - "{{ apicheck_keepalived_config | dirname }}"
  - "{{ apicheck_state_directory }}"
apicheck_new_directories: >-
  {{ apicheck_stats.results | rejectattr('stat.exists') | map(attribute='item') | select('in', apicheck_directories) | list }}

apicheck_files:
  - path: "{{ apicheck_path }}"
    work: "{{ apicheck_work }}"
    existed: "{{ not apicheck_first_install }}"
  - path: "{{ apicheck_config_file }}"
    work: "{{ apicheck_config_work }}"
    existed: "{{ apicheck_before[apicheck_keepalived_config].exists }}"

apicheck_explain: [explain, --config, "{{ apicheck_keepalived_config }}"]

# What explain said before the role changed the node, and what it said last.
apicheck_no_report: {exit: 64, findings: [], keepalived: {pid: null}}
apicheck_report_before: "{{ apicheck_first_look.stdout | default(apicheck_no_report | to_json, true) | from_json }}"
apicheck_report_now: >-
  {{ (apicheck_second_look | default(apicheck_first_look)).stdout | default(apicheck_no_report | to_json, true) | from_json }}
apicheck_ran_before: "{{ apicheck_report_before.keepalived.pid is not none }}"
apicheck_runs_now: "{{ apicheck_report_now.keepalived.pid is not none }}"
apicheck_errors_now: "{{ apicheck_report_now.findings | selectattr('severity', '==', 'error') | map(attribute='id') | list }}"

apicheck_errors_at_death: >-
  {{ (apicheck_autopsy.stdout | default(apicheck_no_report | to_json, true) | from_json).findings
     | selectattr('severity', '==', 'error') | list }}
# A keepalived that never ran is down too, but it has left no evidence.
apicheck_died_of_config: >-
  {{ apicheck_errors_at_death | selectattr('id', '==', 'keepalived-down') | selectattr('evidence') | list | length > 0
     and apicheck_errors_at_death | map(attribute='id')
       | intersect(['config-rejected', 'config-syntax', 'interface-unusable']) | length > 0 }}

# Faults whose cause may be on a node that has not had its turn. One that the role did not bring
# about is let pass until the last node is done, or no broken group could ever be repaired.
apicheck_shared_faults:
  [adverts-blocked, peer-mismatch, split-brain, vip-conflict, vip-flapping, vip-unheld, vip-unreachable, vrid-collision]
# Where clients look for the VIP in vain there is nothing to lose, and the nodes must differ for a while.
apicheck_served_nobody: >-
  {{ apicheck_report_before.findings | selectattr('severity', '==', 'error') | map(attribute='id')
     | intersect(['endpoint-mismatch', 'vip-misplaced']) | length > 0
     and apicheck_report_before.endpoint is mapping and not apicheck_report_before.endpoint.works }}
apicheck_excused: >-
  {{ apicheck_shared_faults | intersect(apicheck_report_before.findings | map(attribute='id'))
     if apicheck_ran_before and not apicheck_served_nobody else apicheck_shared_faults }}

# Until keepalived runs the new config, explain judges that as a candidate and may well exit 0.
apicheck_awaits_keepalived: >-
  {{ apicheck_second_look is defined and (apicheck_ran_before or apicheck_died_of_config)
     and (not apicheck_runs_now or (apicheck_reloads and apicheck_report_now.scope != 'node')) }}
apicheck_is_proven: >-
  {{ not apicheck_awaits_keepalived and (
       apicheck_report_now.exit == 0
       or (apicheck_report_now.exit == 65 and apicheck_errors_now | difference(apicheck_excused) | length == 0)) }}
