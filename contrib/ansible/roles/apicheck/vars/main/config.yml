---
# What the role's own template is filled with. A node's instance is carried over as it is, since a
# node whose version, advert_int or password differs from the others' would split the group.

apicheck_writes_config: "{{ apicheck_vip | length > 0 and apicheck_keepalived_template | length == 0 }}"
apicheck_template: "{{ role_path ~ '/templates/keepalived.conf.j2' if apicheck_writes_config else apicheck_keepalived_template }}"
apicheck_vip_address: "{{ apicheck_vip.split('/')[0] }}"

# What follows a block's keyword. It captures the name, and the contents with any blocks in them.
apicheck_block: '[ \t]*([^\s{]*)\s*\{((?:[^{}]|\{[^{}]*\})*)\}'
apicheck_comment: '(?m)^[ \t]*[#!].*$'
apicheck_vip_pattern: '\s{{ apicheck_vip_address | regex_escape }}[\s/]'
apicheck_include_pattern: '(?<!\S)include[a-z]?\s'
apicheck_priority_pattern: '(?m)^[ \t]*priority[ \t]+(\d+)'

# Configs without their comments: this node's, or an empty text, and those that have the VIP.
apicheck_read_files: "{{ apicheck_group_files.results | selectattr('content', 'defined') | list }}"
apicheck_own_config: >-
  {{ apicheck_read_files | selectattr('item', '==', inventory_hostname) | map(attribute='content')
     | map('b64decode') | join | regex_replace(apicheck_comment, '') | trim }}
apicheck_all_configs: >-
  {{ apicheck_read_files | map(attribute='content') | map('b64decode') | map('regex_replace', apicheck_comment, '') | list }}
apicheck_group_configs: "{{ apicheck_all_configs | select('search', apicheck_vip_pattern) | list }}"

# A node without a config joins the group below the others, or starts a new one.
apicheck_priorities: "{{ apicheck_group_configs | map('regex_findall', apicheck_priority_pattern) | flatten | map('int') | list }}"
apicheck_new_priority: "{{ apicheck_priorities | min | default(104) - 1 }}"
apicheck_new_interface: "{{ apicheck_interface or ansible_facts.default_ipv4.interface | default('') }}"
apicheck_new_group: |
  global_defs {
      script_user root
  }
  vrrp_instance kubernetes {
      state BACKUP
      interface eth0
      virtual_router_id {{ apicheck_router_id }}
      priority 103
      version 3
      advert_int 0.3
      virtual_ipaddress {
          {{ apicheck_vip }}
      }
  }
apicheck_base_config: >-
  {{ apicheck_own_config or (apicheck_group_configs | first | default(apicheck_new_group)
     | regex_replace(apicheck_priority_pattern, '    priority ' ~ apicheck_new_priority)
     | regex_replace('(?m)^ *state .*$', '    state BACKUP')
     | regex_replace('(?<=\s)(interface|dev) +[^ \r\n]+', '\g<1> ' ~ apicheck_new_interface)) }}

# A failing node must fall below the lowest priority.
apicheck_all_priorities: "{{ apicheck_priorities + ([] if apicheck_own_config else [apicheck_new_priority | int]) }}"
apicheck_weight: "{{ [20, apicheck_all_priorities | max - apicheck_all_priorities | min + 1] | max }}"

apicheck_instances: "{{ apicheck_base_config | regex_findall('vrrp_instance' ~ apicheck_block) }}"
apicheck_instance: "{{ apicheck_instances | first | default(['', '']) }}"
apicheck_kept_settings: >-
  {{ (apicheck_instance[1] | regex_replace('track_script' ~ apicheck_block, '')).splitlines() | select('search', '\S')
     | reject('search', 'higher_prio_send_advert|/apicheck notify ') | list }}
apicheck_kept_globals: >-
  {{ (apicheck_base_config | regex_findall('global_defs' ~ apicheck_block) | map('last') | join).splitlines()
     | select('search', '\S') | reject('search', 'enable_script_security|vrrp_priority') | list }}

# The new check runs as the user that the config names for the old one.
apicheck_old_check: "{{ apicheck_base_config | regex_findall('vrrp_script' ~ apicheck_block) | map('last') | join }}"
apicheck_user_pattern: '(?m)^[ \t]*(?:script_)?user[ \t]+([^#!\r\n]*[^#!\s])'
apicheck_check_user: >-
  {{ (apicheck_old_check | regex_findall(apicheck_user_pattern)
      + apicheck_kept_globals | map('regex_findall', apicheck_user_pattern) | flatten + ['root']) | first }}

# Without these options the check would ask another server, ask as someone else, or write no metrics.
apicheck_command_pattern: '(?m)^[ \t]*script[ \t]+\S*apicheck[ \t].*'
apicheck_option_pattern: '--(?:url|kubeconfig|cert|token-file|metrics-file)(?=[ \t=])'
apicheck_lost_options: >-
  {{ apicheck_old_check | regex_findall(apicheck_command_pattern) | join | regex_findall(apicheck_option_pattern)
     | difference(apicheck_check_arguments | regex_findall(apicheck_option_pattern)) | sort }}

apicheck_obstacles:
  - reason: the config has more than global_defs, one vrrp_script and one vrrp_instance
    is_so: >-
      {{ apicheck_instances | length != 1 or apicheck_base_config.count('vrrp_script') > 1
         or apicheck_base_config is search(apicheck_include_pattern)
         or apicheck_base_config | regex_replace('(global_defs|vrrp_script|vrrp_instance)' ~ apicheck_block, '') | trim | length > 0 }}
  - reason: its instance does not have the address {{ apicheck_vip_address }}
    is_so: "{{ apicheck_instance[1] is not search(apicheck_vip_pattern) }}"
  - reason: its instance already has a notify_backup, notify_fault or notify_stop script
    is_so: "{{ apicheck_kept_settings | select('search', 'notify_(backup|fault|stop)') | list | length > 0 }}"
  - reason: its check has {{ apicheck_lost_options | join(' and ') }}, which you must first add to apicheck_check_arguments
    is_so: "{{ apicheck_lost_options | length > 0 }}"
  - reason: the config of another node has an include, so the group's settings are not known
    is_so: "{{ not apicheck_own_config and apicheck_all_configs | select('search', apicheck_include_pattern) | list | length > 0 }}"
  - reason: the group uses unicast, and the other nodes do not send to this new one
    is_so: "{{ not apicheck_own_config and 'unicast_peer' in apicheck_base_config }}"
  - reason: the node has no default route, and apicheck_interface is not set
    is_so: "{{ not apicheck_own_config and not apicheck_new_interface }}"
