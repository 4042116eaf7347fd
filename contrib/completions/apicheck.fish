# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_apicheck_global_optspecs
    string join \n url= ca= cert= key= token-file= kubeconfig= context= server-name= insecure timeout= retry exclude= tolerate= log-file= syslog-socket= tag= state-file= metrics-file= no-record json h/help V/version
end

function __fish_apicheck_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_apicheck_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_apicheck_using_subcommand
    set -l cmd (__fish_apicheck_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c apicheck -n "__fish_apicheck_needs_command" -l url -d 'What to probe; may be repeated [default: https://127.0.0.1:6443/readyz]' -r -f
complete -c apicheck -n "__fish_apicheck_needs_command" -l ca -d 'Trust only the CA certificates in this PEM file' -r -F
complete -c apicheck -n "__fish_apicheck_needs_command" -l cert -d 'Client certificate' -r -F
complete -c apicheck -n "__fish_apicheck_needs_command" -l key -d 'Its private key [default: in the certificate\'s file]' -r -F
complete -c apicheck -n "__fish_apicheck_needs_command" -l token-file -d 'Bearer token, which is sent only over verified TLS' -r -F
complete -c apicheck -n "__fish_apicheck_needs_command" -l kubeconfig -d 'Take the CA and credentials from a kubeconfig, but not its server' -r -F
complete -c apicheck -n "__fish_apicheck_needs_command" -l context -d 'The kubeconfig\'s context [default: its current one]' -r -f
complete -c apicheck -n "__fish_apicheck_needs_command" -l server-name -d 'Name to verify [default: the URL\'s host; on loopback also kubernetes]' -r -f
complete -c apicheck -n "__fish_apicheck_needs_command" -l timeout -d 'Deadline for the whole process, from 10ms to 60s [default: 2s]' -r -f
complete -c apicheck -n "__fish_apicheck_needs_command" -l exclude -d 'Leave this check out of /readyz; may be repeated' -r -f
complete -c apicheck -n "__fish_apicheck_needs_command" -l tolerate -d 'Log this reason as WARN and exit 0; may be repeated' -r -f
complete -c apicheck -n "__fish_apicheck_needs_command" -l log-file -d 'Append log lines here as well as to syslog' -r -F
complete -c apicheck -n "__fish_apicheck_needs_command" -l syslog-socket -d 'Syslog\'s socket [default: /dev/log]' -r -F
complete -c apicheck -n "__fish_apicheck_needs_command" -l tag -d 'The check\'s name in syslog and metrics [default: apicheck]' -r -f
complete -c apicheck -n "__fish_apicheck_needs_command" -l state-file -d 'Remember the last runs, and log only changes and reminders' -r -F
complete -c apicheck -n "__fish_apicheck_needs_command" -l metrics-file -d 'Write metrics for node_exporter\'s textfile collector' -r -F
complete -c apicheck -n "__fish_apicheck_needs_command" -l insecure -d 'Do not verify the server\'s certificate'
complete -c apicheck -n "__fish_apicheck_needs_command" -l retry -d 'Until the deadline, ask again after a failure that may pass by itself'
complete -c apicheck -n "__fish_apicheck_needs_command" -l no-record -d 'Write no syslog, log, state or metrics'
complete -c apicheck -n "__fish_apicheck_needs_command" -l json -d 'Print the verdict, timings, certificates and checks as JSON'
complete -c apicheck -n "__fish_apicheck_needs_command" -s h -l help -d 'Print help'
complete -c apicheck -n "__fish_apicheck_needs_command" -s V -l version -d 'Print version'
complete -c apicheck -n "__fish_apicheck_needs_command" -f -a "check" -d 'Probe the apiserver, and exit with the reason\'s code (the default)'
complete -c apicheck -n "__fish_apicheck_needs_command" -f -a "notify" -d 'End the connections to a VIP that has left this node; for keepalived\'s hooks'
complete -c apicheck -n "__fish_apicheck_needs_command" -f -a "explain" -d 'Find out why the VIP does not work, or why a check fails under keepalived'
complete -c apicheck -n "__fish_apicheck_needs_command" -f -a "init" -d 'Print the lines of keepalived.conf that suit this node'
complete -c apicheck -n "__fish_apicheck_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l url -d 'What to probe; may be repeated [default: https://127.0.0.1:6443/readyz]' -r -f
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l ca -d 'Trust only the CA certificates in this PEM file' -r -F
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l cert -d 'Client certificate' -r -F
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l key -d 'Its private key [default: in the certificate\'s file]' -r -F
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l token-file -d 'Bearer token, which is sent only over verified TLS' -r -F
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l kubeconfig -d 'Take the CA and credentials from a kubeconfig, but not its server' -r -F
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l context -d 'The kubeconfig\'s context [default: its current one]' -r -f
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l server-name -d 'Name to verify [default: the URL\'s host; on loopback also kubernetes]' -r -f
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l timeout -d 'Deadline for the whole process, from 10ms to 60s [default: 2s]' -r -f
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l exclude -d 'Leave this check out of /readyz; may be repeated' -r -f
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l tolerate -d 'Log this reason as WARN and exit 0; may be repeated' -r -f
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l log-file -d 'Append log lines here as well as to syslog' -r -F
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l syslog-socket -d 'Syslog\'s socket [default: /dev/log]' -r -F
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l tag -d 'The check\'s name in syslog and metrics [default: apicheck]' -r -f
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l state-file -d 'Remember the last runs, and log only changes and reminders' -r -F
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l metrics-file -d 'Write metrics for node_exporter\'s textfile collector' -r -F
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l insecure -d 'Do not verify the server\'s certificate'
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l retry -d 'Until the deadline, ask again after a failure that may pass by itself'
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l no-record -d 'Write no syslog, log, state or metrics'
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -l json -d 'Print the verdict, timings, certificates and checks as JSON'
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -s h -l help -d 'Print help'
complete -c apicheck -n "__fish_apicheck_using_subcommand check" -s V -l version -d 'Print version'
complete -c apicheck -n "__fish_apicheck_using_subcommand notify" -l vip -d 'The VIP, or several; may be repeated' -r
complete -c apicheck -n "__fish_apicheck_using_subcommand notify" -l log-file -d 'Append log lines here as well as to syslog' -r -F
complete -c apicheck -n "__fish_apicheck_using_subcommand notify" -l syslog-socket -d 'Syslog\'s socket [default: /dev/log]' -r -F
complete -c apicheck -n "__fish_apicheck_using_subcommand notify" -l tag -d 'The check\'s name in syslog and metrics [default: apicheck]' -r -f
complete -c apicheck -n "__fish_apicheck_using_subcommand notify" -s h -l help -d 'Print help'
complete -c apicheck -n "__fish_apicheck_using_subcommand explain" -l config -d 'Judge this config as a candidate, unless keepalived has loaded it [default: judge the node as it runs]' -r -F
complete -c apicheck -n "__fish_apicheck_using_subcommand explain" -l script -d 'Examine this vrrp_script alone' -r
complete -c apicheck -n "__fish_apicheck_using_subcommand explain" -l peer -d 'Another node\'s config, to compare with this one\'s; repeatable' -r -F
complete -c apicheck -n "__fish_apicheck_using_subcommand explain" -l root -d 'Read a node\'s files under DIR; run and probe nothing' -r -F
complete -c apicheck -n "__fish_apicheck_using_subcommand explain" -l keepalived-version -d 'Apply the rules of this keepalived release [default: the running or installed one, else the newest]' -r
complete -c apicheck -n "__fish_apicheck_using_subcommand explain" -l user -d 'Run COMMAND as this user [default: the user that keepalived would pick]' -r
complete -c apicheck -n "__fish_apicheck_using_subcommand explain" -l timeout -d 'keepalived\'s timeout for COMMAND [default: that of its vrrp_script, else 10s]' -r
complete -c apicheck -n "__fish_apicheck_using_subcommand explain" -l listen -d 'Listen for adverts no longer than this; 0 skips it [default: as needed, at most 15s]' -r
complete -c apicheck -n "__fish_apicheck_using_subcommand explain" -l metrics-file -d 'Also write the verdict, the findings, the holders and the certificates as Prometheus metrics' -r -F
complete -c apicheck -n "__fish_apicheck_using_subcommand explain" -l run -d 'Also run scripts other than apicheck, with their side effects, and trace dropped packets'
complete -c apicheck -n "__fish_apicheck_using_subcommand explain" -l lint -d 'Judge the files alone, on any machine; run and probe nothing'
complete -c apicheck -n "__fish_apicheck_using_subcommand explain" -l json -d 'Print JSON'
complete -c apicheck -n "__fish_apicheck_using_subcommand explain" -s h -l help -d 'Print help'
complete -c apicheck -n "__fish_apicheck_using_subcommand init" -l target -d 'What to check [default: a local balancer if the VIP leads to one, else the apiserver]' -r -f -a "apiserver\t''
balancer\t''"
complete -c apicheck -n "__fish_apicheck_using_subcommand init" -l root -d 'Read a node\'s files under DIR; probe nothing' -r
complete -c apicheck -n "__fish_apicheck_using_subcommand init" -l peer -d 'Another node\'s config, to fit the lines to its priority and protocol; may be repeated' -r
complete -c apicheck -n "__fish_apicheck_using_subcommand init" -l vip -d 'The VIP, if no keepalived.conf names it yet; may be repeated' -r
complete -c apicheck -n "__fish_apicheck_using_subcommand init" -s h -l help -d 'Print help'
complete -c apicheck -n "__fish_apicheck_using_subcommand help; and not __fish_seen_subcommand_from check notify explain init help" -f -a "check" -d 'Probe the apiserver, and exit with the reason\'s code (the default)'
complete -c apicheck -n "__fish_apicheck_using_subcommand help; and not __fish_seen_subcommand_from check notify explain init help" -f -a "notify" -d 'End the connections to a VIP that has left this node; for keepalived\'s hooks'
complete -c apicheck -n "__fish_apicheck_using_subcommand help; and not __fish_seen_subcommand_from check notify explain init help" -f -a "explain" -d 'Find out why the VIP does not work, or why a check fails under keepalived'
complete -c apicheck -n "__fish_apicheck_using_subcommand help; and not __fish_seen_subcommand_from check notify explain init help" -f -a "init" -d 'Print the lines of keepalived.conf that suit this node'
complete -c apicheck -n "__fish_apicheck_using_subcommand help; and not __fish_seen_subcommand_from check notify explain init help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
