---
apicheck_path: /usr/libexec/keepalived/apicheck
apicheck_state_directory: /run/apicheck
apicheck_tmpfiles: /etc/tmpfiles.d/apicheck.conf
apicheck_source: "{{ apicheck_dist }}/apicheck-{{ ansible_facts.architecture }}-unknown-linux-musl"

# What each path was before the role ran.
apicheck_before: >-
  {{ dict(apicheck_stats.results | map(attribute='item') | zip(apicheck_stats.results | map(attribute='stat'))) }}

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
