//! Certificates from the openssl command, which will make the odd ones that libraries refuse to.

use std::fs;
use std::ops::Range;
use std::process::Command;
use std::time::{Duration, SystemTime};

use apicheck_lab::program;
use tempfile::TempDir;

pub const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
pub const P384: &str = "ec -pkeyopt ec_paramgen_curve:P-384";
pub const P521: &str = "ec -pkeyopt ec_paramgen_curve:P-521";

const CONFIG: &str = "[ca]\ndefault_ca=own\n[own]\ndatabase=index\nnew_certs_dir=.\nrand_serial=yes\n\
                      policy=any\n[any]\ncommonName=supplied\n[directory]\nO=example\n\
                      [req]\ndistinguished_name=any\n";

/// A certificate to be made.
#[derive(Clone)]
pub struct Template {
    name: String,
    string_mask: &'static str,
    algorithm: &'static str,
    key: Option<String>,
    signing: &'static str,
    days: Range<i64>,
    extensions: Vec<&'static str>,
}

/// A certificate and its key, as PEM.
pub struct Issued {
    pub pem: String,
    pub key: String,
}

/// A CA like kubeadm's.
pub fn ca(name: &str) -> Template {
    Template::new(name)
        .with("basicConstraints=critical,CA:TRUE")
        .with("keyUsage=critical,digitalSignature,keyCertSign")
}

/// A server's certificate for 127.0.0.1.
pub fn server() -> Template {
    Template::new("server")
        .with("basicConstraints=CA:FALSE")
        .with("extendedKeyUsage=serverAuth")
        .with("subjectAltName=IP:127.0.0.1")
}

impl Template {
    /// With no extensions, which makes it X.509 v1 before OpenSSL 3.2.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            string_mask: "utf8only",
            algorithm: P256,
            key: None,
            signing: "-md sha256",
            days: -1..30,
            extensions: Vec::new(),
        }
    }

    /// Adds or replaces an extension, written as in openssl's configuration.
    pub fn with(self, extension: &'static str) -> Self {
        let mut template = self.without(extension.split('=').next().unwrap());
        template.extensions.push(extension);
        template
    }

    pub fn without(mut self, name: &str) -> Self {
        self.extensions
            .retain(|extension| !extension.starts_with(name));
        self
    }

    /// With its name as a PrintableString, as Go writes one.
    pub fn printable(self) -> Self {
        Self {
            string_mask: "nombstr",
            ..self
        }
    }

    /// Valid over these days from now.
    pub fn days(self, days: Range<i64>) -> Self {
        Self { days, ..self }
    }

    /// With a new key, described as for `openssl req -newkey`.
    pub fn key(self, algorithm: &'static str) -> Self {
        Self { algorithm, ..self }
    }

    pub fn key_of(self, other: &Issued) -> Self {
        Self {
            key: Some(other.key.clone()),
            ..self
        }
    }

    /// Signed with these options of `openssl ca`.
    pub fn signing(self, signing: &'static str) -> Self {
        Self { signing, ..self }
    }

    pub fn self_signed(&self) -> Issued {
        self.issue(None)
    }

    pub fn signed_by(&self, issuer: &Issued) -> Issued {
        self.issue(Some(issuer))
    }

    fn issue(&self, issuer: Option<&Issued>) -> Issued {
        let directory = TempDir::new().unwrap();
        let write = |name, text: &str| fs::write(directory.path().join(name), text).unwrap();
        let read = |name| fs::read_to_string(directory.path().join(name)).unwrap();
        let openssl = |arguments: String| run(&directory, &format!("{arguments} -config config"));
        write(
            "config",
            &format!(
                "{CONFIG}string_mask={}\n[wanted]\n{}\n",
                self.string_mask,
                self.extensions.join("\n")
            ),
        );
        write("index", "");
        let key = match &self.key {
            Some(key) => {
                write("key", key);
                "-key key".to_owned()
            }
            None => format!("-newkey {} -nodes -keyout key", self.algorithm),
        };
        openssl(format!(
            "req -new {key} -subj /CN={} -out request",
            self.name
        ));
        let signer = match issuer {
            Some(issuer) => {
                write("issuer", &format!("{}{}", issuer.pem, issuer.key));
                "-cert issuer -keyfile issuer"
            }
            None => "-selfsign -keyfile key",
        };
        let extensions = if self.extensions.is_empty() {
            ""
        } else {
            "-extensions wanted"
        };
        let (start, end) = (date(self.days.start), date(self.days.end));
        openssl(format!(
            "ca -batch -notext -in request -out pem {signer} {extensions} {} -startdate {start} -enddate {end}",
            self.signing
        ));
        Issued {
            pem: read("pem"),
            key: read("key"),
        }
    }
}

impl Issued {
    /// Signed again with this serial number, since `openssl ca` gives only positive ones.
    pub fn renumbered(self, serial: i64, issuer: &Issued) -> Self {
        let directory = TempDir::new().unwrap();
        let path = |name| directory.path().join(name);
        fs::write(path("old"), format!("{}{}", self.pem, self.key)).unwrap();
        fs::write(path("issuer"), format!("{}{}", issuer.pem, issuer.key)).unwrap();
        let x509 = |arguments| {
            run(
                &directory,
                &format!("x509 -copy_extensions copy {arguments}"),
            )
        };
        x509("-x509toreq -in old -key old -out request".to_owned());
        x509(format!(
            "-req -in request -CA issuer -set_serial {serial} -out new"
        ));
        Self {
            pem: fs::read_to_string(path("new")).unwrap(),
            key: self.key,
        }
    }
}

fn run(directory: &TempDir, arguments: &str) {
    let mut command = Command::new(program("openssl"));
    command.args(arguments.split_whitespace());
    let output = command.current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{arguments}: {output:?}");
}

fn date(days_from_now: i64) -> String {
    let distance = Duration::from_secs(days_from_now.unsigned_abs() * 86_400);
    let time = match days_from_now {
        ..0 => SystemTime::now() - distance,
        _ => SystemTime::now() + distance,
    };
    humantime::format_rfc3339_seconds(time)
        .to_string()
        .replace(['-', ':', 'T'], "")
}
