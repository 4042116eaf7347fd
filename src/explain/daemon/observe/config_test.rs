//! Asks the installed keepalived what it makes of the config. It runs isolated, so it can
//! start, write and send nothing, whatever the config says.

use std::ffi::OsString;
use std::time::Duration;

use crate::explain::model::Node;
use crate::keepalived::acceptance::{Refusal, refusal_in};
use crate::keepalived::config::is_stream;
use crate::keepalived::version::Version;
use crate::keepalived::vet::changeable_part;
use crate::network::namespace::Namespace;
use crate::sys::spawn::{self, Context, End, Isolation, Program};

/// It takes some milliseconds.
const LIMIT: Duration = Duration::from_secs(3);

/// What `keepalived -t` said.
#[derive(Debug)]
pub(crate) struct ConfigTest {
    pub(crate) output: String,
    /// Why the daemon would exit, if it would.
    pub(crate) refusal: Option<Refusal>,
    /// Whether it ran to its end and had no complaint at all.
    pub(crate) is_clean: bool,
}

/// `None` where there is no keepalived to ask, or none that is sure to be the one in use.
pub(crate) fn observe(node: &Node) -> Option<ConfigTest> {
    let installation = &node.installation;
    // It does not get the daemon's environment, and would refuse a good config that needs it.
    node.loadable_config()
        .filter(|config| !config.reads_environment)?;
    if !node.is_live()
        || node.sandbox.is_container
        || node.config.is_loaded_copy
        || is_stream(&installation.config_path)
        || installation.version() < Version(2, 0, 4)
    {
        return None;
    }
    let program = installation.program()?;
    if changeable_part(&node.root, &program).is_some() {
        return None;
    }
    let mut argv: Vec<OsString> = vec![program.clone().into(), "-t".into(), "-f".into()];
    argv.push(installation.config_path.clone().into());
    if let Some(id) = &installation.dialect.config_id {
        argv.extend(["-i".into(), id.into()]);
    }
    let context = Context {
        // It does not enter a `net_namespace` by itself, and would miss the interfaces there.
        network: match &node.network.namespace {
            Namespace::Own => None,
            Namespace::At(path) => Some(path.clone()),
        },
        ..Context::isolated(Isolation::FullWithInterfaces)
    };
    let path = Some(program);
    let run = spawn::run(&Program { path, argv }, &context, LIMIT).ok()?;
    let output = String::from_utf8_lossy(&run.output).into_owned();
    Some(ConfigTest {
        refusal: refusal_in(&output),
        is_clean: run.end == End::Exit(0) && output.is_empty(),
        output,
    })
}
