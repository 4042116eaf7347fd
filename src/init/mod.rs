//! `apicheck init`: the `vrrp_script` block that suits this node. It edits nothing.

mod placement;
mod remarks;
mod weight;

use std::io::{self, Write};

use self::remarks::Remarks;
use crate::cli::init::{Layer, Options};
use crate::format::text::escape;
use crate::keepalived::config::Config;
use crate::keepalived::installation::{self, Installation};
use crate::node::inventory::Inventory;
use crate::node::profile::{CheckPlan, Profile, TRACKING};
use crate::node::root::Root;
use crate::reason::Reason;

/// The exit code when no block can be printed.
const EXIT_UNFIT: u8 = 65;
/// Well short of the 1,024 bytes at which old keepalived cuts a line.
const MAX_COMMAND: usize = 800;

/// Why no block is printed.
enum Refusal {
    Usage(String),
    /// No block would work on this node.
    Unfit(String),
}

/// Prints the block to stdout and the remarks to stderr, and gives the exit code.
pub fn run(options: &Options) -> u8 {
    let mut remarks = Remarks::default();
    let printed = compose(options, &mut remarks).and_then(|block| {
        let written = io::stdout().write_all(block.as_bytes());
        written.map_err(|error| Refusal::Unfit(format!("cannot print the block: {error}")))
    });
    let (code, label, texts) = match printed {
        Ok(()) => (Reason::Ok.code(), "note", remarks.into_texts()),
        Err(Refusal::Usage(why)) => (Reason::Usage.code(), "error", vec![why]),
        Err(Refusal::Unfit(why)) => (EXIT_UNFIT, "error", vec![why]),
    };
    for text in texts {
        let lines: String = text.lines().map(|line| escape(line) + "\n").collect();
        let _ = write!(io::stderr(), "{label}: {lines}");
    }
    code
}

fn compose(options: &Options, remarks: &mut Remarks) -> Result<String, Refusal> {
    let root = Root::from_option(options.root.as_deref()).map_err(Refusal::Usage)?;
    let keepalived = Installation::discover(&installation::Request {
        root: options.root.clone(),
        ..Default::default()
    });
    let config = keepalived.read_config().ok();
    let mut peers = Vec::new();
    for path in &options.peers {
        let peer = keepalived.read_peer(path);
        peers.push(peer.map_err(|error| Refusal::Usage(format!("--peer: {error}")))?);
    }

    let is_live = options.root.is_none();
    let inventory = Inventory::read(&root, is_live);
    for unread in &inventory.unread {
        remarks.add(format!(
            "{} was not read: {}",
            unread.path.display(),
            unread.why
        ));
    }
    let vips = config.as_ref().map(Config::vips).unwrap_or_default();
    let mut profile = Profile::read(&root, &inventory, &vips);
    if is_live {
        profile.confirm();
    }
    let plan = match options.layer {
        None => profile.check(),
        Some(Layer::ApiServer) => profile.apiserver_check(),
        Some(Layer::Balancer) => Some(profile.balancer_check()),
    };
    let Some(mut plan) = plan else {
        let why =
            "the apiserver's --bind-address or --secure-port is not valid; see apicheck explain";
        return Err(Refusal::Unfit(why.to_owned()));
    };
    remarks.about_check(&profile, &plan);

    let program = placement::choose(&root, &inventory, &profile.program, &mut plan, remarks);
    let weight = weight::choose(config.as_ref(), &peers, remarks);
    remarks.add(
        "put the block above the vrrp_instance, and prove it before you reload keepalived: \
         apicheck explain",
    );
    block(&program, &plan, weight)
}

fn block(program: &str, plan: &CheckPlan, weight: i32) -> Result<String, Refusal> {
    // Releases of keepalived differ in what they make of any other character.
    let is_plain = |c: char| c.is_alphanumeric() || "_-+=/.,:@%[] ".contains(c);
    let mut words = plan.options.iter().map(String::as_str).chain([program]);
    if let Some(word) = words.find(|word| !word.chars().all(is_plain)) {
        return Err(Refusal::Unfit(format!(
            "keepalived cannot be trusted to pass on `{word}`; give it a plainer name"
        )));
    }
    let command = plan.command_at(program);
    if command.len() > MAX_COMMAND {
        return Err(Refusal::Unfit(format!(
            "the command would be over {MAX_COMMAND} bytes; give its files shorter paths"
        )));
    }
    let script = plan.block(&command, weight);
    Ok(format!(
        "{script}\n\n# This part goes inside each instance.\n{TRACKING}\n"
    ))
}
