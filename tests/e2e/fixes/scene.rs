//! A fault that has been set up, and how to look at it.

use std::any::Any;
use std::process::Command;

use apicheck_lab::{APICHECK, Cluster, Node, Output};
use apicheck_support::{FakeRoot, Host};

type Hook<T = ()> = Box<dyn Fn(&Scene) -> T>;
type Shell = Box<dyn Fn(&mut Command)>;

pub struct Scene {
    site: Site,
    /// The node of a cluster on which `explain` runs.
    index: usize,
    options: Vec<String>,
    shell: Option<Shell>,
    vip_test: Option<Hook<bool>>,
    kept: Vec<Box<dyn Any>>,
    pub(super) way: usize,
    pub(super) is_for_every_node: bool,
    pub(super) afterwards: Vec<Hook>,
    pub(super) by_hand: Option<ByHand>,
}

/// A fix that lies outside the node, such as on a switch.
pub(super) struct ByHand {
    /// What the printed fix must say.
    pub(super) words: String,
    pub(super) act: Hook,
}

enum Site {
    Files(FakeRoot),
    Node(Node),
    Cluster(Cluster),
}

/// Setting a scene.
impl Scene {
    /// Files alone, for `explain --root`. A fix may edit them, and may run no command but a reload.
    pub fn in_files(root: FakeRoot) -> Self {
        Self::new(Site::Files(root))
    }

    pub fn on_node(node: Node) -> Self {
        Self::new(Site::Node(node))
    }

    /// `explain` runs on the node with this index, and its fix is followed there.
    pub fn in_cluster(cluster: Cluster, index: usize) -> Self {
        Self {
            index,
            ..Self::new(Site::Cluster(cluster))
        }
    }

    /// The first node's API drains, and is ready again after the fix.
    pub fn draining(cluster: Cluster) -> Self {
        cluster.set_ready(0, false);
        Self::in_cluster(cluster, 0).afterwards(|scene| scene.cluster().set_ready(0, true))
    }

    fn new(site: Site) -> Self {
        Self {
            site,
            index: 0,
            options: Vec::new(),
            shell: None,
            vip_test: None,
            kept: Vec::new(),
            way: 0,
            is_for_every_node: false,
            afterwards: Vec::new(),
            by_hand: None,
        }
    }

    /// Further arguments of `explain`.
    pub fn options(mut self, options: &[&str]) -> Self {
        self.options
            .extend(options.iter().map(|option| (*option).to_owned()));
        self
    }

    /// Sets the environment or the directory in which `explain` is typed on a node.
    pub fn shell(mut self, adjust: impl Fn(&mut Command) + 'static) -> Self {
        self.shell = Some(Box::new(adjust));
        self
    }

    /// Keeps a daemon or another host alive for as long as the scene.
    pub fn keep(mut self, thing: impl Any) -> Self {
        self.kept.push(Box::new(thing));
        self
    }

    /// Follows the steps after the fix's first "or", if this is 1, and so on.
    pub fn way(mut self, way: usize) -> Self {
        self.way = way;
        self
    }

    /// Follows the fix on every node of the cluster. It must say "every node".
    pub fn on_every_node(mut self) -> Self {
        self.is_for_every_node = true;
        self
    }

    /// Does what a fix with these words asks of a switch or another host, where nothing is pasted.
    pub fn by_hand(mut self, words: &str, act: impl Fn(&Self) + 'static) -> Self {
        let (words, act) = (words.to_owned(), Box::new(act));
        self.by_hand = Some(ByHand { words, act });
        self
    }

    /// Replaces [`Cluster::vip_works`] as the test of an outage.
    pub fn vip_test(mut self, works: impl Fn(&Self) -> bool + 'static) -> Self {
        self.vip_test = Some(Box::new(works));
        self
    }

    /// Runs after the fix, once the VIP works and before `explain` is asked again: to assert
    /// more, or to bring back a server that was stopped to show the fault. Hooks run in order.
    pub fn afterwards(mut self, hook: impl Fn(&Self) + 'static) -> Self {
        self.afterwards.push(Box::new(hook));
        self
    }
}

/// Looking at a scene.
impl Scene {
    pub fn cluster(&self) -> &Cluster {
        match &self.site {
            Site::Cluster(cluster) => cluster,
            Site::Files(_) | Site::Node(_) => panic!("the scene has no cluster"),
        }
    }

    /// The node on which `explain` runs.
    pub fn node(&self) -> &Node {
        match &self.site {
            Site::Node(node) => node,
            Site::Cluster(cluster) => &cluster.nodes[self.index],
            Site::Files(_) => panic!("the scene has no node"),
        }
    }

    pub fn explain(&self, format: &[&str]) -> Output {
        let mut arguments = format.to_vec();
        arguments.extend(self.options.iter().map(String::as_str));
        if let Site::Files(root) = &self.site {
            return root.explain(&arguments);
        }
        let mut command = Command::new(APICHECK);
        command.arg("explain").args(arguments).env_clear();
        command.env(
            "PATH",
            "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        );
        if let Some(adjust) = &self.shell {
            adjust(&mut command);
        }
        self.node().run(&mut command)
    }

    pub(super) fn is_live(&self) -> bool {
        !matches!(self.site, Site::Files(_))
    }

    pub(super) fn vip_works(&self) -> bool {
        match &self.vip_test {
            Some(works) => works(self),
            None => self.cluster().vip_works(),
        }
    }

    /// Where a fix with these words is followed.
    pub(super) fn hosts(&self, fix: &str) -> Vec<&dyn Host> {
        if self.is_for_every_node {
            assert!(fix.contains("every node"), "it is for one node: {fix}");
            return self.cluster().nodes.iter().map(|node| node as _).collect();
        }
        match &self.site {
            Site::Files(root) => vec![root],
            Site::Node(_) | Site::Cluster(_) => vec![self.node()],
        }
    }
}
