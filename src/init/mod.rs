//! `apicheck init`: the `vrrp_script` block that suits this node. It edits nothing.

mod apiserver;
mod balancer;
mod identity;
mod placement;
mod weight;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::cli::init::{Layer, Options};
use crate::format::text::{escape, shell_word};
use crate::keepalived::installation::{self, Installation};
use crate::node::balancer::Balancer;
use crate::node::distribution::ApiServer;
use crate::node::inventory::Inventory;
use crate::node::root::Root;
use crate::reason::Reason;

/// The exit code when no block can be printed.
pub const EXIT_UNFIT: u8 = 65;
/// Well short of the 1,024 bytes at which old keepalived cuts a line.
const MAX_COMMAND: usize = 800;

/// A check in the making.
struct Draft {
    /// The node's files.
    root: Root,
    /// Whether they are this host's, so that servers may be asked.
    live: bool,
    options: Vec<String>,
    /// The files that the options name and the check reads.
    files: Vec<PathBuf>,
    /// What the user should know or do. Lines to paste are indented.
    remarks: Vec<String>,
}

/// Why nothing is printed, and the exit code for that.
struct Refusal(u8, String);

impl Draft {
    fn option(&mut self, name: &str, value: &str) {
        self.options.extend([name.to_owned(), value.to_owned()]);
    }

    fn file(&mut self, name: &str, path: &Path) {
        self.option(name, &path.to_string_lossy());
        self.files.push(path.to_owned());
    }

    fn remark(&mut self, remark: impl Into<String>) {
        self.remarks.push(remark.into());
    }
}

/// Prints the block to stdout and the remarks to stderr, and gives the exit code.
pub fn run(request: &Options) -> u8 {
    let printed = compose(request).and_then(|(block, remarks)| {
        let written = io::stdout().write_all(block.as_bytes());
        written.map_err(|error| Refusal(EXIT_UNFIT, format!("cannot print the block: {error}")))?;
        Ok(remarks)
    });
    let (code, label, texts) = match printed {
        Ok(remarks) => (Reason::Ok.code(), "note", remarks),
        Err(Refusal(code, why)) => (code, "error", vec![why]),
    };
    for text in texts {
        let lines: String = text.lines().map(|line| escape(line) + "\n").collect();
        let _ = write!(io::stderr(), "{label}: {lines}");
    }
    code
}

fn compose(request: &Options) -> Result<(String, Vec<String>), Refusal> {
    let usage = |why| Refusal(Reason::Usage.code(), why);
    if let Some(dir) = &request.root {
        std::fs::read_dir(dir)
            .map_err(|error| usage(format!("--root {}: {error}", dir.display())))?;
    }
    let keepalived = Installation::discover(&installation::Request {
        root: request.root.clone(),
        ..Default::default()
    });
    let config = keepalived.read_config().ok();
    let mut peers = Vec::new();
    for path in &request.peers {
        peers.push(
            keepalived
                .read_peer(path)
                .map_err(|error| usage(format!("--peer: {error}")))?,
        );
    }
    let mut draft = Draft {
        root: request.root.as_ref().map_or_else(Root::host, Root::at),
        live: request.root.is_none(),
        options: Vec::new(),
        files: Vec::new(),
        remarks: Vec::new(),
    };
    let inventory = Inventory::read(&draft.root, draft.live);
    let server = ApiServer::find(&draft.root, &inventory);
    let balancer = Balancer::find(&draft.root);
    let is_in_front = |it: &Balancer| server.is_none() || balancer::fronts_vip(it, config.as_ref());
    let layer = request
        .layer
        .unwrap_or(match balancer.as_ref().is_some_and(is_in_front) {
            true => Layer::Balancer,
            false => Layer::ApiServer,
        });
    for unread in &inventory.unread {
        draft.remark(format!(
            "{} was not read: {}",
            unread.path.display(),
            unread.why
        ));
    }
    match layer {
        Layer::ApiServer => apiserver::choose(&mut draft, server, balancer.as_ref())?,
        Layer::Balancer => balancer::choose(
            &mut draft,
            balancer.as_ref(),
            server.as_ref(),
            config.as_ref(),
        ),
    }
    let program = placement::choose(&mut draft, layer, &inventory);
    let weight = weight::choose(&mut draft, config.as_ref(), &peers);
    draft.remark("put the block above the vrrp_instance, and prove it before you reload keepalived: apicheck explain");
    Ok((block(&program, &draft.options, weight)?, draft.remarks))
}

/// `user` follows `script`, since keepalived 1.3.5 loses one that comes first.
fn block(program: &str, options: &[String], weight: i32) -> Result<String, Refusal> {
    let mut words = Vec::new();
    for word in [program]
        .into_iter()
        .chain(options.iter().map(String::as_str))
    {
        // Releases of keepalived differ in what they make of any other character.
        if !word
            .chars()
            .all(|c| c.is_alphanumeric() || "_-+=/.,:@%[] ".contains(c))
        {
            let why =
                format!("keepalived cannot be trusted to pass on `{word}`; give it a plainer name");
            return Err(Refusal(EXIT_UNFIT, why));
        }
        words.push(shell_word(word));
    }
    let command = words.join(" ");
    if command.len() > MAX_COMMAND {
        let why =
            format!("the command would be over {MAX_COMMAND} bytes; give its files shorter paths");
        return Err(Refusal(EXIT_UNFIT, why));
    }
    Ok(format!(
        "vrrp_script apicheck {{
    script \"{command}\"
    user root
    interval 3
    timeout 3
    fall 2
    rise 2
    weight {weight}
}}

# This part goes inside each instance.
track_script {{
    apicheck
}}
"
    ))
}
