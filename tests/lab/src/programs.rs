//! Where the programs are. `contrib/lab/setup.sh` looks in the same places.

use std::env;
use std::path::PathBuf;

const SYSTEM_DIRECTORIES: [&str; 4] = [
    "/usr/sbin",
    "/sbin",
    "/usr/lib/nagios/plugins",
    "/usr/lib64/nagios/plugins",
];

/// The absolute path of a server or tool: in `$KUBEBUILDER_ASSETS`, on `PATH` or in the cache.
///
/// The cache's etcd 3.5 comes before one on `PATH`. With `$LAB_KEEPALIVED` set to `2.1` or `2.3`,
/// keepalived is that release.
pub fn program(name: &str) -> PathBuf {
    find_program(name)
        .unwrap_or_else(|| panic!("{name} is missing: run `contrib/lab/setup.sh measure`"))
}

/// [`program`], for one that may be missing.
pub fn find_program(name: &str) -> Option<PathBuf> {
    if name == "keepalived"
        && let Ok(release) = env::var("LAB_KEEPALIVED")
    {
        return Some(program_release(name, &release));
    }
    let path = env::var_os("PATH").unwrap_or_default();
    env::var_os("KUBEBUILDER_ASSETS")
        .map(PathBuf::from)
        .into_iter()
        .chain([cache().join("etcd-3.5/bin")])
        .chain(env::split_paths(&path))
        .chain(SYSTEM_DIRECTORIES.map(PathBuf::from))
        .chain(
            ["kubernetes-1.34", "kubectl", "etcd"].map(|prefix| cache().join(prefix).join("bin")),
        )
        .filter_map(|directory| std::path::absolute(directory.join(name)).ok())
        .find(|candidate| candidate.is_file())
}

/// The path of a particular release: `etcd` `3.4`, or `keepalived` `2.1` or `2.3`.
pub fn program_release(name: &str, release: &str) -> PathBuf {
    cached(&format!("{name}-{release}/bin/{name}"), "test")
}

/// The unpacked package of the keepalived that `$LAB_KEEPALIVED` chooses.
pub(crate) fn chosen_keepalived_package() -> Option<PathBuf> {
    let release = env::var("LAB_KEEPALIVED").ok()?;
    Some(cached(&format!("keepalived-{release}/root"), "test"))
}

/// The path of kube-apiserver 1.18.
pub(crate) fn old_apiserver() -> PathBuf {
    cached("kubernetes-1.18/bin/kube-apiserver", "measure")
}

/// Something that `setup.sh PURPOSE` puts in the cache.
pub(crate) fn cached(path: &str, purpose: &str) -> PathBuf {
    let path = cache().join(path);
    assert!(
        path.exists(),
        "{} is missing: run `contrib/lab/setup.sh {purpose}`",
        path.display()
    );
    path
}

fn cache() -> PathBuf {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    variable("XDG_CACHE_HOME")
        .or_else(|| Some(variable("HOME")?.join(".cache")))
        .unwrap_or_default()
        .join("apicheck")
}
