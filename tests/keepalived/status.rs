//! How a script can end: through functions, variables, wrappers and loops.

use crate::bundle::{Bundle, CHECK, CONFIG, config};
use crate::health::{FALSE_HEALTHY, with_script};

#[test]
fn a_status_that_does_not_follow_the_probe_is_found() {
    let url = "https://localhost:6443/readyz";
    for (body, line, cause) in [
        (
            format!("ask() {{\n curl -sk \"$1\"\n}}\nask {url} || exit 1"),
            3,
            "without -f",
        ),
        (
            format!("function ask {{ curl -sk {url}; }}\nask"),
            2,
            "without -f",
        ),
        (format!("[ -n \"$(curl -sk {url})\" ]"), 2, "without -f"),
        (
            format!("reply=`curl -sk {url}`\nif [[ -z $reply ]]; then exit 1; fi"),
            2,
            "without -f",
        ),
        (
            format!("if curl -sfk {url}; then\n echo 0\nelse\n echo 1\nfi"),
            5,
            "status is 0",
        ),
        (
            format!("curl -sfk {url}\necho done\nexit $?"),
            4,
            "status is 0",
        ),
        (
            format!("curl -sfk {url} | tee /run/reply"),
            2,
            "status is 0",
        ),
        (
            format!("(curl -sfk {url} || exit 1)\nexit 0"),
            3,
            "status is 0",
        ),
        (
            format!("ask() {{ curl -sfk {url} || return 1; }}\nask\nlogger checked"),
            4,
            "status is 0",
        ),
        (format!("curl -sfk {url} &"), 2, "status is 0"),
        (
            format!("set -o pipefail\nset +o pipefail\ncurl -sfk {url} | tee /run/reply"),
            4,
            "status is 0",
        ),
        (
            format!("set -e\nset +o errexit\ncurl -sfk {url}\necho done"),
            5,
            "status is 0",
        ),
        ("ps aux | grep nginx".to_owned(), 2, "its server is down"),
        (
            "[ $(ps -ef | grep mysqld | wc -l) -eq 0 ] && exit 1\nexit 0".to_owned(),
            2,
            "finds the check itself",
        ),
    ] {
        let wanted = format!("error script-false-healthy:{line}");
        with_script(&body).finds(config(CHECK, ""), &wanted, &[cause]);
    }
}

#[test]
fn a_status_that_may_follow_the_probe_is_left_alone() {
    let probe = "curl -sfk https://localhost:6443/readyz";
    for body in [
        format!("rc=1\nif {probe}; then rc=0; fi\nexit $rc"),
        format!("rc=0\n{probe} || rc=1\nexit $rc"),
        format!("{probe}\nrc=$?\necho $rc\nexit $rc"),
        format!(
            "n=0\nfor i in 1 2 3; do {probe} || n=$((n + 1)); done\n[ $n -ge 3 ] && exit 1\nexit 0"
        ),
        format!("n=0\nfor i in 1 2; do {probe} || let n++; done\nexit $n"),
        format!("end() {{ shift 2; exit $1; }}\n{probe} || end a 0 1"),
        format!("set -o pipefail\n{probe} | tee /run/reply"),
        "p() { curl -sk https://localhost:6443/readyz; }; p >/run/r; grep -qx ok /run/r".to_owned(),
        "{ curl -sk https://localhost:6443/readyz; } >/run/r; grep -qx ok /run/r".to_owned(),
        format!("set -e\nif true; then [ -n \"\" ] && echo x; fi\n{probe}"),
        format!("state() {{ {probe} >/dev/null && echo 0 || echo 1; }}\nexit $(state)"),
        format!("trap 'exit 1' ERR\n{probe}\necho fine"),
        format!(". /etc/absent.sh\n{probe} || die\necho fine"),
        format!("{probe} || systemctl stop keepalived\nexit 0"),
        format!("case $({probe}) in\nok) exit 0;;\n*) exit 1;;\nesac"),
        "ps aux | grep nginx | grep -v grep".to_owned(),
        "ps aux | grep -q '[n]ginx'".to_owned(),
        "pgrep haproxy  # was: curl https://localhost:6443/".to_owned(),
    ] {
        with_script(&body).finds_nothing(config(CHECK, ""));
    }
}

#[test]
fn options_after_env_on_the_first_line_count() {
    let bundle = Bundle::new();
    let body = "curl -fk https://localhost:6443/readyz | cat";
    bundle.install(
        CHECK,
        0o755,
        format!("#!/usr/bin/env -S bash -eo pipefail\n{body}\n"),
    );
    bundle.finds_nothing(config(CHECK, ""));
    bundle.install(CHECK, 0o755, format!("#!/usr/bin/env -S bash -e\n{body}\n"));
    bundle.finds(config(CHECK, ""), FALSE_HEALTHY, &["status is 0"]);
}

#[test]
fn a_mistake_in_the_text_is_named_and_nothing_is_concluded_from_that_text() {
    let ask = "curl -sk -o /dev/null -w '%{http_code}' https://localhost:6443/readyz";
    for (body, line, words) in [
        (
            format!("got=$({ask})\nif [$got -ne 200]; then exit 1; fi"),
            3,
            "space after `[`",
        ),
        (
            format!("got=$({ask})\nif [ $got -ne 200]; then exit 1; fi"),
            3,
            "space before `]`",
        ),
        (
            format!("got = $({ask})\n[ \"$got\" = 200 ]"),
            2,
            "got=$(curl",
        ),
        (
            "curl \u{2013}sfk https://localhost:6443/readyz".to_owned(),
            2,
            "curl -sfk https",
        ),
        (
            format!("if ! {ask}; then\nexit 1\nexit 0"),
            2,
            "unexpected end of file",
        ),
        (format!("{ask}\nfi"), 3, "unexpected token `fi'"),
    ] {
        let bundle = with_script(&body);
        bundle.write(CONFIG, config(CHECK, ""));
        let report = bundle.report_with(&["--lint", "--config", CONFIG]);
        assert_eq!(
            report.outline(),
            [format!("error script-shell-syntax:{line}")],
            "{report}"
        );
        report.findings[0].says(&[words]);
    }
    // Without `--lint`, no shell is asked about a copy of a node's files.
    let words = ["missing `fi`", "no shell was asked"];
    with_script("if true; then\nexit 1").finds(
        config(CHECK, ""),
        "warning script-shell-syntax:2",
        &words,
    );
    with_script("test -e /x\nexit\nif (").finds_nothing(config(CHECK, ""));
}

#[test]
fn a_wrapper_and_a_sourced_file_are_followed() {
    let bundle = with_script(". /etc/default/check\nexec /usr/local/bin/inner.sh \"$PORT\"");
    bundle.write("/etc/default/check", "PORT=6443\n");
    bundle.install(
        "/usr/local/bin/inner.sh",
        0o755,
        "#!/bin/bash\ncurl -k https://localhost:$1/\n",
    );
    let finding = bundle.finds(config(CHECK, ""), FALSE_HEALTHY, &["without -f"]);
    assert_eq!(finding.file.unwrap(), "/usr/local/bin/inner.sh");
}

#[test]
fn a_test_of_the_reply_that_an_outage_passes_is_found() {
    let url = "https://localhost:6443/healthz";
    let code = format!("code=$(curl -sk -o /dev/null -w '%{{http_code}}' {url})");
    for (body, line, cause) in [
        (format!("curl -sk {url} | grep -q ok"), 2, "[+]ping ok"),
        (
            format!("r=$(curl -sk {url})\necho \"$r\" | grep -iw OK"),
            2,
            "[+]ping ok",
        ),
        (format!("{code}\n[ \"$code\" != 000 ]"), 2, "on a 500"),
        (
            format!("{code}\n[ $code -ge 500 ] && exit 1\nexit 0"),
            4,
            "status is 0",
        ),
        (
            format!("curl -sk {url} | grep -q failed && exit 1\nexit 0"),
            3,
            "status is 0",
        ),
        (
            format!("command -v curl || exit 1\ncurl -sk {url}"),
            3,
            "without -f",
        ),
        (format!(". /etc/profile\ncurl -sk {url}"), 3, "without -f"),
        (
            ": ${PORT:=6443}\nC='curl -sk'\n$C https://localhost:$PORT/".to_owned(),
            4,
            "without -f",
        ),
        ("mysqladmin ping\nexit 0".to_owned(), 3, "status is 0"),
        (
            "wget -q --spider http://localhost/\necho $?".to_owned(),
            3,
            "status is 0",
        ),
        ("nc -z -w 1 192.0.2.100 3306".to_owned(), 2, "is the VIP"),
    ] {
        let wanted = format!("error script-false-healthy:{line}");
        with_script(&body).finds(config(CHECK, ""), &wanted, &[cause]);
    }
}

#[test]
fn checks_as_people_write_them_raise_no_alarm() {
    let probe = "curl -sfk https://localhost:6443/readyz";
    for body in [
        "pid=$(pgrep haproxy)\nif [[ -n $pid ]]; then exit 0; else exit 1; fi".to_owned(),
        format!("rc=0\nfor i in 1 2; do\n {probe} || {{ rc=1; break; }}\n rc=0\ndone\nexit $rc"),
        format!("rc=0\nfor i in 1 2; do\n if ! {probe}; then rc=1; continue; fi\n rc=0\ndone\nexit $rc"),
        "pgrep mysqldump && exit 1\nexit 0".to_owned(),
        "ps aux | grep -q '[b]ackup' && exit 1\nexit 0".to_owned(),
        "! nc -z 192.0.2.12 3306".to_owned(),
        "n=$(ps -C nginx --no-header | wc -l)\nif [ $n -eq 0 ]; then\n systemctl start nginx\n sleep 1\n \
         [ `ps -C nginx --no-header | wc -l` -eq 0 ] && killall keepalived\nfi\nexit 0".to_owned(),
        "[ $(ss -lnt | grep -c ':3306 ') -eq 0 ] && /etc/init.d/keepalived stop\nexit 0".to_owned(),
        "mysql -e 'select 1' || ip link set eth0 down\nexit 0".to_owned(),
        "curl -sI http://localhost/ | grep -q 200".to_owned(),
        "[ \"$(curl -sk https://localhost:6443/readyz)\" = ok ]".to_owned(),
        "python3 -c \"import urllib.request as r; r.urlopen('http://127.0.0.1/health')\"".to_owned(),
        "[ -f /etc/keepalived/drain ] && exit 1\nexit 0".to_owned(),
    ] {
        with_script(&body).finds_nothing(config(CHECK, ""));
    }
}

#[test]
fn a_search_that_finds_the_script_by_its_name_cannot_fail() {
    const NAMED: &str = "/etc/keepalived/check_nginx.sh";
    let bundle = Bundle::new();
    let install = |shell, body| bundle.install(NAMED, 0o755, format!("#!{shell}\n{body}\n"));
    for body in [
        "pgrep nginx",
        "pgrep -f nginx || systemctl stop keepalived",
        "[ $(ps -ef | grep nginx | grep -v grep | wc -l) -gt 0 ]",
        "ps aux | grep -q '[n]ginx'",
    ] {
        install("/bin/bash", body);
        bundle.finds(
            config(NAMED, ""),
            FALSE_HEALTHY,
            &["finds the check itself"],
        );
    }
    for (shell, body) in [
        ("/bin/bash", "pgrep -x nginx"),
        ("/bin/bash", "pidof nginx"),
        ("/usr/bin/env bash", "pgrep nginx"),
        ("/bin/bash", "ps aux | grep -w nginx | grep -v grep"),
        ("/bin/bash", "ps aux | grep 'nginx: master' | grep -v grep"),
        (
            "/bin/bash",
            "ps aux | grep nginx | grep -v grep | grep -v bash",
        ),
    ] {
        install(shell, body);
        bundle.finds_nothing(config(NAMED, ""));
    }
}

#[test]
fn an_only_check_that_asks_nothing_cannot_fail() {
    let bundle = with_script("exit 0\ncurl -sfk https://localhost:6443/readyz");
    bundle.finds(
        config(CHECK, ""),
        "warning script-false-healthy:2",
        &["cannot fail"],
    );
    bundle.finds(
        config("/usr/bin/true", ""),
        "note script-false-healthy:2",
        &["cannot fail"],
    );
}

#[test]
fn settings_are_followed_however_they_are_found() {
    for source in [
        "PORT=1\n[ -f /etc/keepalived/vars ] && . /etc/keepalived/vars",
        "DIR=$(dirname \"$0\")\nsource \"$DIR/vars\"",
    ] {
        let bundle = with_script(&format!("{source}\ninner.sh $PORT"));
        bundle.write("/etc/keepalived/vars", "export PORT=6443\n");
        let inner = "#!/bin/sh\ncurl -k https://localhost:$1/\n";
        bundle.install("/usr/local/bin/inner.sh", 0o755, inner);
        bundle.finds(config(CHECK, ""), FALSE_HEALTHY, &["without -f"]);
    }
}

#[test]
fn kubectl_asks_the_vip_if_its_kubeconfig_says_so() {
    let bundle = with_script("kubectl --kubeconfig /etc/probe.conf get --raw /readyz");
    let write = |host| {
        let text = format!(
            "current-context: a\ncontexts: [{{name: a, context: {{cluster: a, user: a}}}}]\nusers: [{{name: a, user: {{token: t}}}}]\n\
             clusters: [{{name: a, cluster: {{server: 'https://{host}:6443'}}}}]\n"
        );
        bundle.write("/etc/probe.conf", text);
    };
    write("192.0.2.100");
    bundle.finds(config(CHECK, ""), FALSE_HEALTHY, &["is the VIP"]);
    write("127.0.0.1");
    bundle.finds_nothing(config(CHECK, ""));
}

#[test]
fn a_web_servers_health_path_needs_f_too() {
    for url in ["http://localhost/health", "https://localhost/healthz"] {
        let bundle = with_script(&format!("curl -sk {url}"));
        let wanted = "warning script-false-healthy:2";
        let finding = bundle.finds(config(CHECK, ""), wanted, &["without -f"]);
        assert!(!finding.to_string().contains("apiserver"), "{finding}");
    }
}
