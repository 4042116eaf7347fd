//! Every kind of finding. This one table feeds `apicheck explain ID` and the generated docs.

macro_rules! catalogue {
    ($($name:ident $id:literal $meaning:literal $advice:literal)*) => {
        /// A kind of finding.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum FindingId {
            $(#[doc = $meaning] $name,)*
        }

        impl FindingId {
            /// Every kind, in the order of the manual.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The stable name, such as `no-failover`.
            pub fn id(self) -> &'static str {
                [$($id),*][self as usize]
            }

            /// What the finding says about the node.
            pub fn meaning(self) -> &'static str {
                [$($meaning),*][self as usize]
            }

            /// What to do about it.
            pub fn advice(self) -> &'static str {
                [$($advice),*][self as usize]
            }

            /// The kind with this name.
            pub fn from_id(id: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|kind| kind.id() == id)
            }
        }
    };
}

catalogue! {
    ConfigSyntax "config-syntax"
    "keepalived would misread its configuration: an unknown keyword, a byte-order mark, an open \
     quote or brace, or an include that matches nothing. It mostly carries on without that part."
    "Correct the line and reload keepalived. `keepalived -t` lets several of these through."

    ScriptNotTracked "script-not-tracked"
    "The script never runs. Nothing tracks it, it is defined below the instance that tracks it, \
     or it has a weight where weights are ignored: at priority 255 or in a sync group."
    "Define the `vrrp_script` above the instance and list its exact name in `track_script`. At \
     priority 255 or in a sync group, use `weight 0`."

    ScriptMissing "script-missing"
    "keepalived cannot reach the script's file, so it drops the script at load and nothing \
     guards the VIP."
    "Use an absolute path that the script's user can reach, inside the container if keepalived \
     runs in one, and reload keepalived."

    ScriptNotExecutable "script-not-executable"
    "The file's mode does not let the script's user execute it, so keepalived drops the script \
     at load. ACLs and supplementary groups do not count."
    "Run `chmod 755` on the file and reload keepalived."

    ScriptInsecure "script-insecure"
    "The script runs as root, and another user can change it or a directory above it. With \
     `enable_script_security`, keepalived drops the script at load."
    "Make root the only owner and writer of every part of the path, or set `user` to an account \
     without privileges."

    ScriptUser "script-user"
    "The script's user or group does not exist, or script security is on and no user is set. \
     keepalived drops the script or runs it as someone else."
    "Name an existing account with `user`, on a line after `script`."

    ScriptExecFails "script-exec-fails"
    "The script cannot be started: its `#!` line is absent, ends in a carriage return or names \
     no interpreter that exists. keepalived 2.x counts that as success."
    "Start the file with a `#!` line that names an installed interpreter, and save it with Unix \
     line ends."

    ScriptArgumentsLost "script-arguments-lost"
    "keepalived takes one word after `script` and ignores the rest, so the program runs without \
     its arguments. Before 2.3 it also starts a link under its target's name, which turns `pidof` \
     into `killall5`."
    "Put the whole command inside one pair of double quotes, and start such a link through `sh -c`."

    ScriptShellSyntax "script-shell-syntax"
    "keepalived 2.x starts scripts without a shell. Pipes, `&&` and redirections reach the first \
     program as plain arguments, and only its status counts."
    "Move the command into a script file, or wrap it in `/bin/sh -c '...'`."

    ScriptTimeout "script-timeout"
    "The check's own deadline, or the time that it took, is not below keepalived's `timeout`, \
     which defaults to `interval`. keepalived kills it before it can say what is wrong."
    "Try once per run, with a deadline below `timeout`, and leave retries to `fall`."

    ScriptFalseHealthy "script-false-healthy"
    "The check passes while this node's API is down: curl without `-f`, a test that the process \
     exists, or a probe of the VIP, which another node may answer."
    "Ask the local apiserver for `/readyz` and fail on any status but 2xx. `apicheck init` \
     prints such a check."

    NoFailover "no-failover"
    "A failing check would leave the VIP where it is: the lowered priority is still not below \
     the next node's, or `nopreempt` stops that node from taking over."
    "Make the weight larger than the gap between the priorities, or use `weight 0` with \
     `nopreempt`. Pass each other node's config with `--peer` for exact sums."

    SlowFailover "slow-failover"
    "The VIP does move, but clients wait a long time: `interval` times `fall`, plus the election."
    "Lower `interval` or `fall`, unless the delay is meant to ride out restarts."

    AllFailNoVip "all-fail-no-vip"
    "With weight 0 a failing node gives up the VIP. A fault that all nodes share, or the first \
     `kubeadm init`, then leaves nobody holding it."
    "Use a negative weight larger than the gap between the priorities, so that the best node \
     keeps the VIP when all fail."

    InstanceUnguarded "instance-unguarded"
    "The instance tracks no check, so its VIP stays on a node whose apiserver is down."
    "Add a `vrrp_script` and list it in `track_script`. `apicheck init` prints both."

    ReloadNeeded "reload-needed"
    "The configuration changed after keepalived last loaded it, so the daemon may be running \
     something else than what was examined."
    "Run `systemctl reload keepalived`, or send it SIGHUP."

    WrongLayer "wrong-layer"
    "The VIP fronts a balancer on this node, but the check probes something else. The VIP stays \
     when the balancer dies."
    "Check the balancer: `apicheck init --target balancer` prints how."

    LogUnreachable "log-unreachable"
    "The check has nowhere to log. keepalived discards its output, and there is no syslog socket \
     or log file that it can write, so only its exit code is left."
    "Mount `/dev/log` into the container, or add `--log-file`. In a container, `/proc/1/fd/2` \
     reaches the container's log if the check runs as root."

    SelinuxConfined "selinux-confined"
    "SELinux runs the script as `keepalived_t`, which may not connect to the apiserver's port. \
     A root shell is not confined. This is inferred from labels, the boolean and the audit log."
    "Move the real file to `/usr/libexec/keepalived/` and run `restorecon` on it, or run \
     `setsebool -P keepalived_connect_any on`."

    CredentialOverprivileged "credential-overprivileged"
    "The check holds a cluster administrator's credential or a CA's key. Reading `/readyz` takes \
     no privileges."
    "Probe anonymously, or with a client certificate that has no groups."

    DiffersEnv "differs-env"
    "The script passes in your shell and fails under keepalived, because of an environment \
     variable. Scripts inherit keepalived's environment, which has no `HOME` and a short `PATH`."
    "Set the variable inside the script, or use absolute paths and explicit options."

    DiffersUser "differs-user"
    "The script passes in your shell and fails under keepalived, because of who runs it. \
     keepalived may pick another user, and it drops all supplementary groups."
    "Set `user NAME GROUP` in the `vrrp_script` block, or let that user read what the script \
     needs. `usermod -aG` has no effect."

    DiffersCwd "differs-cwd"
    "The script passes in your shell and fails under keepalived, because it depends on the \
     working directory, which is `/` under keepalived."
    "Use absolute paths, or `cd` at the top of the script."

    DiffersTty "differs-tty"
    "The script passes in your shell and fails under keepalived, because it needs a terminal."
    "Remove what needs one: `sudo` with `requiretty`, `stty`, `tput`, or `-t` on `docker`, \
     `kubectl` and `ssh`."

    DiffersUmask "differs-umask"
    "The script passes in your shell and fails under keepalived, because of the umask. Under \
     keepalived 2.x it is 0177, so a new directory cannot be entered."
    "Put `umask 022` at the top of the script."

    DiffersNamespace "differs-namespace"
    "The script passes in your shell and fails under keepalived, because keepalived sees other \
     files or another network: it runs in a container, a sandbox or a network namespace."
    "Mount what the script needs into the container, and give the container the host's network."

    DiffersSelinux "differs-selinux"
    "The script passes when replayed, yet fails under keepalived, where it runs in a confined \
     SELinux domain. A domain cannot be replayed, so this is inferred."
    "Read the denials with `ausearch -m avc -ts recent`. Files in `/usr/libexec/keepalived/` run \
     unconfined once `restorecon` has labelled them."

    CheckFails "check-fails"
    "The check fails in keepalived's context, and your shell's does not cure it. The fault is \
     in what it probes or in the check itself."
    "Mend the cause that is shown above it, or follow the check's own message."

    CheckFlaky "check-flaky"
    "The check both passed and failed in the same context, so no difference between contexts \
     can be blamed."
    "Look for a server that is restarting or overloaded, or for state that the script keeps \
     between runs."

    CheckStale "check-stale"
    "The check's state file has not been written for several intervals, so keepalived is not \
     running the check, or the check cannot write the file."
    "Look in keepalived's log for a dropped script, make sure that the script's user can write \
     the state file's directory, and reload keepalived."

    CertExpiring "cert-expiring"
    "A certificate that the check relies on expires within 30 days. Nodes that were installed \
     together then fail together."
    "Renew it, with `kubeadm certs renew all` on kubeadm, and restart the control plane."

    VipNotInCert "vip-not-in-cert"
    "The apiserver's certificate does not list the VIP, so clients that connect to that address \
     refuse it. Clients that use a listed DNS name are not affected."
    "Add the VIP to the certificate's names (`apiServer.certSANs` on kubeadm) and reissue it."

    VipUnreachable "vip-unreachable"
    "The check passes on this node, but the same probe fails through the VIP. Nobody holds the \
     VIP, or nothing healthy listens behind it on that port."
    "Run `apicheck explain` on the node that should hold the VIP, and make sure that the \
     apiserver or balancer listens on that address."

    UnitSyntax "unit-syntax"
    "A unit, environment file or static-pod manifest of the control plane would be misread, so \
     the component gets other options than the file seems to give."
    "Correct the line. For a unit, run `systemctl daemon-reload` and restart it."

    FlagInvalid "flag-invalid"
    "An option of a control-plane component is malformed, or names a file that is missing, of \
     the wrong kind or expired."
    "Correct the option at the file and line shown, and restart the component."

    UnitNotEnabled "unit-not-enabled"
    "A control-plane component has a unit that does not start at boot."
    "Run `systemctl enable --now` on the unit."

    ComponentDown "component-down"
    "A control-plane component is configured on this node and is not running."
    "Mend the cause that is shown above it, or read the component's log."

    EtcdUnhealthy "etcd-unhealthy"
    "An etcd endpoint of the apiserver does not answer, has no quorum, refuses the apiserver's \
     credentials or has a full database."
    "Start the missing members, correct the certificates, or compact, defragment and disarm the \
     alarm, as the finding says."

    CsrPending "csr-pending"
    "Certificate signing requests pile up, because nobody approves them or nobody signs them. \
     Kubernetes never approves a kubelet's serving certificate by itself."
    "Review them with `kubectl get csr` and approve them with `kubectl certificate approve`. If \
     they are approved already, look at the controller manager."
}
