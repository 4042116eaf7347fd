//! The control plane: units, flags, components and etcd.

use apicheck_support::FakeRoot;
use apicheck_support::binary_install::APISERVER_VARIABLES;

use super::Scene;

rows! {
    "flag-invalid: has no host" => fix(an_etcd_url_has_three_slashes),
}

fn an_etcd_url_has_three_slashes() -> Scene {
    let root = FakeRoot::binary_install();
    let variables = APISERVER_VARIABLES.with("http://", "http:///");
    root.write(APISERVER_VARIABLES.path, variables);
    Scene::in_files(root)
}
