//! `apicheck init`: the lines of keepalived.conf that suit this node. It edits nothing.

mod firewall;
mod group;
mod instance;
mod placement;
mod remarks;
mod weight;

use std::io::{self, Write};
use std::path::Path;

use self::placement::POD_LOG;
use self::remarks::Remarks;
use crate::cli::init::{InitOptions, Layer};
use crate::format::text::{escape, shell_word};
use crate::keepalived::config::Config;
use crate::keepalived::installation::{self, Installation};
use crate::node::inventory::Inventory;
use crate::node::profile::{CheckPlan, Profile};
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
pub fn run(options: &InitOptions) -> u8 {
    let mut remarks = Remarks::default();
    let printed = compose(options, &mut remarks).and_then(|block| {
        let written = io::stdout().write_all(block.as_bytes());
        written.map_err(|error| Refusal::Unfit(format!("cannot print the block: {error}")))
    });
    let (code, label, texts) = match printed {
        Ok(()) => (Reason::Ok.code(), "note", remarks.0),
        Err(Refusal::Usage(why)) => (Reason::Usage.code(), "error", vec![why]),
        Err(Refusal::Unfit(why)) => (EXIT_UNFIT, "error", vec![why]),
    };
    for text in texts {
        let lines: String = text.lines().map(|line| escape(line) + "\n").collect();
        let _ = write!(io::stderr(), "{label}: {lines}");
    }
    code
}

fn compose(options: &InitOptions, remarks: &mut Remarks) -> Result<String, Refusal> {
    let root = Root::from_option(options.root.as_deref()).map_err(Refusal::Usage)?;
    let keepalived = Installation::discover(&installation::Request {
        root: options.root.clone(),
        ..Default::default()
    });
    let (config, peers) = group::read(&keepalived, options, remarks)?;

    let is_live = options.root.is_none();
    let inventory = Inventory::read(&root, is_live);
    for unread in &inventory.unread {
        let path = unread.path.display();
        remarks.add(format!("{path} was not read: {}", unread.why));
    }
    let mut vips = config.as_ref().map(Config::vips).unwrap_or_default();
    vips.extend(&options.vips);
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
            "the apiserver's --bind-address or --secure-port is not valid. Run `apicheck explain`";
        return Err(Refusal::Unfit(why.to_owned()));
    };
    remarks.about_check(&profile, &plan);

    plan.make_fast();
    let program = placement::choose(&root, &inventory, &profile.program, &mut plan, remarks);
    let weight = weight::choose(config.as_ref(), &peers, remarks);
    let script = block(&program, &plan, weight)?;
    let mut notify = format!("{} notify", shell_word(&program));
    if plan.options.iter().any(|option| option == POD_LOG) {
        notify += &format!(" --log-file {POD_LOG}");
    }
    let setting = instance::Setting {
        config: config.as_ref(),
        peers: &peers,
        version: keepalived.version(),
        vips: &options.vips,
        notify,
    };
    let parts = setting.parts(remarks);
    let drop_in = "systemd/system/keepalived.service.d/apicheck.conf";
    let has = |top, file| root.exists(&Path::new(top).join(file));
    if has("/etc", "debian_version") && !has("/etc", drop_in) && !has("/usr/lib", drop_in) {
        remarks.add(
            "Debian's keepalived.service kills the `notify_stop` hook, so run `systemctl edit \
             keepalived` and put `KillMode=mixed` under `[Service]`.",
        );
    }
    let instances = setting.instances();
    remarks.add(firewall::openings(instances, &profile, plan.route));
    remarks.add(
        "Put the vrrp_script block above the vrrp_instance. Before you reload keepalived, test the \
         file with `apicheck explain --config FILE`.",
    );
    Ok(format!("{script}\n\n{parts}"))
}

fn block(program: &str, plan: &CheckPlan, weight: i32) -> Result<String, Refusal> {
    // Releases of keepalived differ in what they make of any other character.
    let is_plain = |c: char| c.is_alphanumeric() || "_-+=/.,:@%[] ".contains(c);
    let mut words = plan.options.iter().map(String::as_str).chain([program]);
    if let Some(word) = words.find(|word| !word.chars().all(is_plain)) {
        return Err(Refusal::Unfit(format!(
            "some releases of keepalived would misread `{word}`. Use a name with only letters, \
             digits, dots, dashes and underscores"
        )));
    }
    let command = plan.command_at(program);
    if command.len() > MAX_COMMAND {
        return Err(Refusal::Unfit(format!(
            "the command would be over {MAX_COMMAND} bytes, and keepalived cuts long lines. \
             Give its files shorter paths"
        )));
    }
    Ok(plan.block(&command, weight))
}
