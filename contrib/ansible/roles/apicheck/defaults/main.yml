---
# The directory on the controller that has the binaries, named as `make dist` names them.
apicheck_dist: "{{ role_path }}/../../../../dist"

# A template on the controller for the whole keepalived config. Empty keeps each node's own,
# which must then run apicheck already.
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
