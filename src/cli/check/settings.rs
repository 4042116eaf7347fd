//! Turning each option's text into its setting.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use rustls::pki_types::ServerName;

use super::{Arguments, Mistake};
use crate::format::suggest::nearest;
use crate::format::time;
use crate::probe::failure::Origin;
use crate::probe::{CredentialOptions, Failure, Settings, Target};
use crate::reason::Reason;
use crate::report::{MAX_TAG, Output};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(2);
const SHORTEST: Duration = Duration::from_millis(10);
const LONGEST: Duration = Duration::from_secs(60);
const DEFAULT_URL: &str = "https://127.0.0.1:6443";
/// Each target costs a thread.
const MAX_TARGETS: usize = 32;

pub(crate) fn timeout(arguments: &Arguments<'_>) -> Result<Duration, Mistake> {
    let Some(value) = arguments.value("timeout") else {
        return Ok(DEFAULT_TIMEOUT);
    };
    let problem = match time::parse_duration(&value.to_string_lossy()) {
        Some(timeout) if (SHORTEST..=LONGEST).contains(&timeout) => return Ok(timeout),
        Some(_) => "is outside the range of 10ms to 60s",
        None => "is not a duration",
    };
    let hint = "write it as 2s or 1500ms; a bare number is seconds";
    Err(Mistake::value("--timeout", value, problem, hint))
}

/// Where the verdict goes. An option with a mistake in it is left out, and the rest still count.
pub(crate) fn output(arguments: &Arguments<'_>, mistakes: &mut Vec<Mistake>) -> Output {
    let mut written: Vec<(&str, PathBuf)> = Vec::new();
    let mut sink = |option: &'static str| {
        let path = match path(arguments, option) {
            Ok(path) => path?,
            Err(mistake) => {
                mistakes.push(mistake);
                return None;
            }
        };
        if let Some((other, _)) = written.iter().find(|(_, taken)| *taken == path) {
            let (problem, hint) = (format!("is also {other}"), "give each a file of its own");
            mistakes.push(Mistake::value(option, path.as_os_str(), &problem, hint));
            return None;
        }
        written.push((option, path.clone()));
        Some(path)
    };
    let mut output = Output {
        syslog_socket: sink("--syslog-socket"),
        log_file: sink("--log-file"),
        state_file: sink("--state-file"),
        metrics_file: sink("--metrics-file"),
        no_record: arguments.has("no-record"),
        json: arguments.has("json"),
        ..Output::default()
    };
    match arguments.value("tag").map(tag) {
        Some(Ok(tag)) => output.tag = tag,
        Some(Err(mistake)) => mistakes.push(mistake),
        None => {}
    }
    output
}

fn tag(value: &OsStr) -> Result<String, Mistake> {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    match value.to_str() {
        Some(tag) if (1..=MAX_TAG).contains(&tag.len()) && tag.bytes().all(plain) => Ok(tag.into()),
        _ => Err(Mistake::value(
            "--tag",
            value,
            "is not a syslog tag",
            &format!("use up to {MAX_TAG} letters, digits, dots, dashes and underscores"),
        )),
    }
}

pub(crate) fn probe(arguments: &Arguments<'_>) -> Result<Settings, Mistake> {
    let mut tolerate = Vec::new();
    for value in arguments.values("tolerate") {
        tolerate.push(tolerable(value)?);
    }
    let targets = targets(arguments)?;
    let credentials = credentials(arguments).map_err(|mistake| mistake.under(&tolerate))?;
    agree(&credentials, &targets)?;
    Ok(Settings {
        targets,
        credentials,
        tolerate,
        retry: arguments.has("retry"),
    })
}

fn tolerable(value: &OsStr) -> Result<Reason, Mistake> {
    let text = value.to_string_lossy();
    let (problem, hint) = match Reason::find(&text) {
        Some(reason) if reason.is_tolerable() => return Ok(reason),
        Some(_) => (
            "cannot be tolerated",
            "--tolerate takes only reasons with codes from 10 to 48".to_owned(),
        ),
        None => (
            "is not a reason",
            match nearest(&text, Reason::ALL.iter().map(|reason| reason.id())) {
                Some(id) => format!("did you mean {id}?"),
                None => "give each --tolerate one reason from the log, such as overloaded".into(),
            },
        ),
    };
    Err(Mistake::value("--tolerate", value, problem, &hint))
}

fn targets(arguments: &Arguments<'_>) -> Result<Vec<Target>, Mistake> {
    let mut urls = arguments.values("url");
    if urls.is_empty() {
        urls.push(DEFAULT_URL.as_ref());
    }
    if urls.len() > MAX_TARGETS {
        let problem = format!("--url is given more than {MAX_TARGETS} times");
        return Err(Mistake::usage(&problem, "probe only this node's servers"));
    }
    let mut targets = Vec::new();
    for url in urls {
        targets.push(Target::parse(&url.to_string_lossy()).map_err(|problem| {
            let hint = format!("write it as {DEFAULT_URL}/readyz");
            Mistake::value("--url", url, &problem.to_string(), &hint)
        })?);
    }
    for value in arguments.values("exclude") {
        let check = value.to_string_lossy();
        let refuse = |problem, hint| Err(Mistake::value("--exclude", value, problem, hint));
        if check.is_empty() || check.len() > 200 || check.contains([',', ' ']) {
            return refuse("is not one check's name", "repeat --exclude for each check");
        }
        if !targets.iter().any(Target::lists_checks) {
            let hint = "it applies to /readyz, /livez and /healthz only";
            return refuse("would do nothing for this --url", hint);
        }
        targets.iter_mut().for_each(|target| target.exclude(&check));
    }
    if arguments.has("json") {
        targets.iter_mut().for_each(Target::make_verbose);
    }
    Ok(targets)
}

fn credentials(arguments: &Arguments<'_>) -> Result<CredentialOptions, Mistake> {
    let text = |name| Some(arguments.value(name)?.to_string_lossy().into_owned());
    Ok(CredentialOptions {
        ca: path(arguments, "--ca")?,
        cert: path(arguments, "--cert")?,
        key: path(arguments, "--key")?,
        token_file: path(arguments, "--token-file")?,
        kubeconfig: path(arguments, "--kubeconfig")?,
        context: text("context"),
        server_name: text("server-name"),
        insecure: arguments.has("insecure"),
    })
}

/// Refuses credentials that do not suit the targets.
fn agree(options: &CredentialOptions, targets: &[Target]) -> Result<(), Mistake> {
    if let Some(name) = &options.server_name
        && ServerName::try_from(name.as_str()).is_err()
    {
        let (problem, hint) = (
            "is not a host name or address",
            "leave out any scheme or port",
        );
        return Err(Mistake::value(
            "--server-name",
            name.as_ref(),
            problem,
            hint,
        ));
    }
    let exposed = |target: &&Target| options.insecure || !target.is_tls();
    if let (Some(file), Some(target)) = (&options.token_file, targets.iter().find(exposed)) {
        let origin = Origin::new("--token-file", file);
        return Err(Mistake::Usage(Failure::exposed_token(&origin, target)));
    }
    let trusts = options.insecure || options.ca.is_some() || options.kubeconfig.is_some();
    match targets.iter().find(|target| target.is_tls() && !trusts) {
        Some(target) => Err(Mistake::usage(
            &format!("{target} needs --ca, --kubeconfig or --insecure: no system CA is trusted"),
            "with kubeadm, add --ca /etc/kubernetes/pki/ca.crt; on other distributions, run \
             apicheck init",
        )),
        None => Ok(()),
    }
}

fn path(arguments: &Arguments<'_>, option: &'static str) -> Result<Option<PathBuf>, Mistake> {
    let Some(value) = arguments.value(&option[2..]) else {
        return Ok(None);
    };
    let path = PathBuf::from(value);
    if !path.is_absolute() {
        return Err(Mistake::relative(Origin::new(option, &path)));
    }
    Ok(Some(path))
}
