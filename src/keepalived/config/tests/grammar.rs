//! How text becomes scripts and instances, version by version.

use std::time::Duration;

use apicheck_support::{FakeRoot, KEEPALIVED_CONF};

use super::{config, dialect, parse};
use crate::keepalived::config::{Config, split_arguments};
use crate::keepalived::version::Version;
use crate::node::root::Root;

fn commands(config: &Config) -> Vec<String> {
    let commands = config.scripts.iter().flat_map(|script| &script.command);
    commands.map(|it| it.value.display().to_string()).collect()
}

#[test]
fn escapes_are_decoded_twice_until_2_3_2() {
    for (version, expected) in [("2.2.7", "/x|a b|e|f|c d"), ("2.4.3", r"/x|a b|e f|c\|d")] {
        let config = parse(config(r"/x 'a b' e\ f c\\ d", ""), version);
        let operand = &config.scripts[0].command.as_ref().unwrap().value;
        let words = split_arguments(operand, version.parse().unwrap()).unwrap();
        assert_eq!(words.join("|".as_ref()), expected, "{version}");
    }
}

#[test]
fn layout_does_not_change_the_meaning() {
    let plain = "vrrp_script a {\n script \"/x #1\"\n fall 3\n}\n";
    let layouts: [&[u8]; 4] = [
        b"vrrp_script a {\r\n\tscript \"/x #1\"\r\n\tfall 3\r\n}\r\n",
        b"vrrp_script a{ script \"/x #1\"\nfall 3}",
        b"! caf\xe9\nvrrp_script a\n{\n script \"/x #1\" # \xff\"\n fall 3!4\n}",
        b"virtual_server 192.0.2.1 80 {\n a { b {\n}\n}\n}\nvrrp_script a {\nscript \"/x #1\"\nfall 3\n}",
    ];
    for text in layouts.into_iter().chain([plain.as_bytes()]) {
        let config = parse(text, "2.2.7");
        assert_eq!(config.problems, []);
        assert_eq!(commands(&config), ["/x #1"]);
        assert_eq!(config.scripts[0].fall, 3);
    }
}

#[test]
fn conditions_follow_the_id() {
    let text = "vrrp_script a {\n@cp1 script /one\n@cp2 script /two\n@^cp2 fall 2\n@^cp1 fall 3\n}";
    let config = parse(text, "2.2.7");
    assert_eq!(commands(&config), ["/one"]);
    assert_eq!(config.scripts[0].fall, 2);
    assert_eq!(config.ids, ["cp1", "cp2"]);
}

#[test]
fn definitions_expand_where_they_are_used_and_keep_that_line() {
    let text = "$A=1\n$B=$A\n$A=2\nvrrp_script a {\nscript \"/x ${B} $A $A/ $C ${_INSTANCE}\"\n}";
    let config = parse(text, "2.2.7");
    assert_eq!(commands(&config), ["/x 2 2 $A/ $C cp1"]);
    assert_eq!(config.scripts[0].command.as_ref().unwrap().line.number, 5);
}

#[test]
fn a_sequence_generates_whole_blocks() {
    let text = "$S= \\\nvrrp_script s${N} { \\\nscript /x${N} \\\n}\n~SEQ(N, 1, 2, 5) $S\n";
    assert_eq!(commands(&parse(text, "2.2.7")), ["/x1", "/x3", "/x5"]);
}

#[test]
fn includes_are_globbed_from_the_including_file() {
    let bundle = FakeRoot::empty();
    let block = |name| format!("\nvrrp_script {name} {{\nscript /{name}\n}}\n");
    bundle.write(KEEPALIVED_CONF, "include conf.d/{b,a}*.conf\n");
    bundle.write("/etc/keepalived/conf.d/a.conf", block("a"));
    bundle.write("/etc/keepalived/conf.d/b.conf", block("b") + "include ../c");
    bundle.write("/etc/keepalived/conf.d/b.conf~", block("backup"));
    bundle.write("/etc/keepalived/c", block("c"));
    let (root, dialect) = (Root::at(bundle.path("/")), dialect(Version(2, 2, 7)));
    let config = Config::read(&root, KEEPALIVED_CONF.as_ref(), &dialect, None).unwrap();
    assert_eq!(commands(&config), ["/b", "/c", "/a"]);
    let place = config.scripts[2].line.to_string();
    assert_eq!(place, "/etc/keepalived/conf.d/a.conf:2");
}

#[test]
fn fractions_of_a_second_count_from_2_3_2() {
    let period = |version| parse(config("/x", "interval 1.5"), version).scripts[0].period();
    assert_eq!(period("2.2.7"), Duration::from_secs(1));
    assert_eq!(period("2.3.2"), Duration::from_millis(1500));
}

#[test]
fn the_advert_interval_is_what_the_protocol_can_carry() {
    for (lines, millis) in [
        ("advert_int 0", 1000),
        ("advert_int 0.2", 1000),
        ("advert_int 1.5", 2000),
        ("advert_int 0.2\nversion 3", 200),
    ] {
        let config = parse(format!("vrrp_instance A {{\n{lines}\n}}"), "2.2.7");
        assert_eq!(
            config.instances[0].advert_int.value.as_millis(),
            millis,
            "{lines}"
        );
    }
}

#[test]
fn the_digest_sees_changes_and_not_comments() {
    let digest = |text: &str| parse(text, "2.2.7").digest;
    let text = config("/x", "");
    assert_eq!(digest(&text), digest(&format!("# note\n\n{text}")));
    assert_ne!(digest(&text), digest(&text.replace("101", "102")));
}

#[test]
fn a_variable_comes_from_the_daemons_environment_or_is_unknown() {
    let bundle = FakeRoot::empty();
    let text = config("${_ENV DIR}/x", "").replace("101", "${_ENV PRIO}");
    bundle.write(KEEPALIVED_CONF, text);
    let (root, dialect) = (Root::at(bundle.path("/")), dialect(Version(2, 4, 0)));
    let read = |environment| Config::read(&root, KEEPALIVED_CONF.as_ref(), &dialect, environment);
    let environment = ["PRIO=7".into(), "DIR=/opt".into()];
    let known = read(Some(&environment)).unwrap();
    assert_eq!(commands(&known), ["/opt/x"]);
    assert_eq!(known.instances[0].priority.value, 7);
    let unknown = read(None).unwrap();
    assert_eq!(
        (unknown.unknown_values.len(), unknown.problems.len()),
        (2, 0)
    );
    assert!(unknown.scripts.is_empty() && unknown.instances[0].has_unknown_value);
}

#[test]
fn auth_hmac_replaces_authentication_and_needs_its_active_key() {
    let instance = |key: &str, active: u8| {
        let text = format!(
            "vrrp_instance A {{\nauthentication {{\nauth_type PASS\nauth_pass x\n}}\n\
             auth_hmac {{\nkey 1 {key}\nactive_key {active}\n}}\n}}"
        );
        parse(text, "2.4.3").instances.remove(0)
    };
    let key = |text: &str| instance(text, 1).hmac.unwrap().keys[0].fingerprint;
    let letters = "a".repeat(32);
    assert_eq!(key(&letters), key(&format!("hex:{}", "61".repeat(32))));
    assert_ne!(key(&letters), key(&"b".repeat(32)));
    assert_eq!(key("file:/k"), None);
    let unsigned = instance(&letters, 2);
    assert!(unsigned.hmac.is_none() && unsigned.authentication.is_none());
}

#[test]
fn a_comment_starts_where_keepalived_starts_it() {
    let text = "vrrp_instance A {\ninterface a\\#b # c\n}";
    let code = |version| {
        let interface = parse(text, version).instances.remove(0).interface;
        interface.unwrap().line.code().to_owned()
    };
    assert_eq!(code("2.2.7"), "interface a\\#b ");
    assert_eq!(code("1.3.5"), "interface a\\");
}
