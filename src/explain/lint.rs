//! `--lint`: each file in turn as if it were the node's own, and nothing of this machine.

use std::path::Path;

use super::facts::Facts;
use super::findings::{Finding, Judgement, Severity, Span};
use super::model::Node;
use super::model::config::is_over_limit;
use super::vrrp::observe::peers;
use crate::keepalived::config::{Config, ConfigCopy, Dialect, ReadError};
use crate::node::root::Root;

/// The most `@id`s of one file that are taken for nodes.
const MAX_IDS: usize = 16;

/// What one node reads.
struct Member {
    dialect: Dialect,
    config: Config,
}

/// The facts for `--config`. Those for the other nodes are in its [`Facts::other_nodes`].
pub(crate) fn observe(facts: &Facts) -> Result<Facts, String> {
    let (path, peers) = (&facts.installation.config_path, &facts.settings.peers);
    let mut nodes = match read(facts, path, peers.is_empty(), &[]) {
        Ok(nodes) => nodes,
        Err(error) if is_over_limit(&error) => {
            let mut unread = blank(facts);
            unread.node.config.error = Some(error);
            return Ok(unread);
        }
        Err(error) => return Err(error.to_string()),
    };
    for path in peers {
        let peer = read(facts, path, false, &nodes).map_err(|error| format!("--peer: {error}"))?;
        for node in peer {
            let mut same_files = nodes
                .iter()
                .filter(|it| it.config.files == node.config.files);
            if same_files.all(|it| it.dialect != node.dialect) {
                nodes.push(node);
            }
        }
    }
    let mut own = view(facts, &nodes, 0)?;
    for index in 1..nodes.len() {
        own.other_nodes.push(view(facts, &nodes, index)?);
    }
    Ok(own)
}

/// Takes in the findings about another node. A warning or a note that they share is printed once.
pub(super) fn add_node(all: &mut Judgement, mut node: Judgement) {
    node.found.retain(|finding| {
        let is_same = |known: &&mut Finding| {
            (known.kind, known.gravest(), &known.message)
                == (finding.kind, finding.gravest(), &finding.message)
        };
        let known = all.found.iter_mut().find(is_same);
        let Some(known) = known.filter(|known| known.gravest() != Severity::Error) else {
            return true;
        };
        if let Some(Span { line, .. }) = &finding.place
            && finding.place != known.place
        {
            known.evidence.push(format!("the same is at {line}"));
        }
        false
    });
    all.add_new(node);
}

/// The nodes that a file serves. One with `@id` lines serves the node that its path names, or else
/// every id if it stands alone, or else the first that `known` lacks.
fn read(
    facts: &Facts,
    path: &Path,
    stands_alone: bool,
    known: &[Member],
) -> Result<Vec<Member>, ReadError> {
    let installation = &facts.installation;
    let copy = ConfigCopy::read(&installation.host, &installation.find_copy(path))?;
    let root = Some(&installation.root).filter(|root| !root.is_empty());
    let parse = |config_id: Option<&String>| {
        let dialect = Dialect {
            config_id: config_id.cloned(),
            ..installation.dialect.clone()
        };
        Ok(Member {
            config: copy.parse(&dialect, root)?,
            dialect,
        })
    };
    let plain = parse(None)?;
    let ids = plain.config.ids.clone();
    let taken = || known.iter().filter_map(|it| it.dialect.config_id.as_ref());
    let is_free = |id: &&String| taken().all(|other| other != *id);
    match (copy.named_id(&ids), ids.iter().find(is_free)) {
        (None, Some(_)) if stands_alone => {
            ids.iter().take(MAX_IDS).map(|id| parse(Some(id))).collect()
        }
        (Some(id), _) | (None, Some(id)) => Ok(vec![parse(Some(id))?]),
        (None, None) => Ok(vec![plain]),
    }
}

fn blank(facts: &Facts) -> Facts {
    let (settings, installation) = (facts.settings.clone(), facts.installation.clone());
    Facts::new(Node::new(settings, Root::empty(), installation))
}

/// The facts for one of the nodes, with the rest as its peers.
fn view(facts: &Facts, nodes: &[Member], index: usize) -> Result<Facts, String> {
    let mut view = blank(facts);
    let mut configs: Vec<Config> = nodes.iter().map(|node| node.config.clone()).collect();
    view.node.installation.dialect = nodes[index].dialect.clone();
    view.node.config.own = Some(configs.remove(index));
    view.node.config.peers = configs;
    view.scripts.configured = super::scripts::read(&view)?;
    view.standby.failover = super::standby::predict(&view);
    // Disagreements are judged in the first view alone.
    if index == 0 {
        view.vrrp.disagreements = peers::observe(&view);
    }
    Ok(view)
}
