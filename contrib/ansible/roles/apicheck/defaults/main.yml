---
# The directory on the controller that has the binaries, named as `make dist` names them.
apicheck_dist: "{{ role_path }}/../../../../dist"

# The VIP with its prefix length, such as 192.0.2.100/24. With it, the role writes keepalived's
# config, with the check and the hooks of keepalived/direct/keepalived.conf. A node's instance keeps
# its other settings, the VRRP version and advert_int among them. A new node takes them from the group.
apicheck_vip: ""

# What the check in that config asks. Behind the shipped haproxy: --url http://127.0.0.1:8404/apiservers
apicheck_check_arguments: --ca /etc/kubernetes/pki/ca.crt

# For a node that has no config yet: its interface. Empty takes the one of the default route.
apicheck_interface: ""

# For a group that has no config yet: a number that no other VRRP group on the network uses.
apicheck_router_id: 51

# A template on the controller for the whole keepalived config, in place of the role's. With neither
# this nor apicheck_vip, each node keeps its config, which must then run apicheck already.
apicheck_keepalived_template: ""

# The config's path on the node.
apicheck_keepalived_config: /etc/keepalived/keepalived.conf

# The command that makes keepalived read its config again, as a list of arguments.
# This one leaves a stopped keepalived stopped. Its spelling is the only one that systemd 219 knows.
apicheck_reload_command: [systemctl, reload-or-try-restart, keepalived]

# The command that starts keepalived, as a list of arguments. It is used only for a keepalived that
# its config has killed: the old config, or the new one before it was taken back.
apicheck_start_command: [systemctl, start, keepalived]

# Who owns /run/apicheck: the user that keepalived runs the check as. Empty keeps the owner that
# the directory has, and gives a new one to root.
apicheck_state_owner: ""

# How many more times, 2 seconds apart, to try the proof after the reload.
apicheck_settle_retries: 10
