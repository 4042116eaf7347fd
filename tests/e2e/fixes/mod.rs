//! Every printed fix works. docs/development.md says how to add a row.
//!
//! Each family of findings has a file with a table. A row names a finding id and how its fix is
//! proven:
//!
//! - `fix(f)`: `f` sets up a fault. `explain` must name it. The fix is followed as printed, after
//!   which the finding must be gone, and no new error may have come. The fix must not
//!   widen a mode, an owner or the firewall beyond what a cure can need.
//! - `outage(f)`: the same, and the VIP must be broken before, and work after, with `explain` sound.
//!   While it is broken, no run of `explain` may say `sound`, not even the first.
//! - `judgement("why")`: the fix is a person's decision, for this reason.
//! - `vm("case")`: that test under `tests/vm` proves it.

mod exposure;
mod proof;
mod scene;

use std::fs;
use std::path::Path;

use apicheck_support::documented;

use self::scene::Scene;

/// Defines `ROWS`, and a test `row::NAME` for each row that sets up a fault.
macro_rules! rows {
    ($($id:literal => $kind:ident($proof:tt),)*) => {
        pub(super) const ROWS: &[super::Row] = &[$(rows!(@row $id $kind $proof),)*];
        mod row {
            $(rows!(@test $id $kind $proof);)*
        }
    };
    (@row $id:literal $kind:ident $text:literal) => {
        super::Row::$kind($id, $text)
    };
    (@row $id:literal $kind:ident $set_up:ident) => {
        super::Row::$kind($id, $set_up)
    };
    (@test $id:literal $kind:ident $text:literal) => {};
    (@test $id:literal $kind:ident $set_up:ident) => {
        #[test]
        fn $set_up() {
            crate::fixes::Row::$kind($id, super::$set_up).run();
        }
    };
}

mod clients;
mod config;
mod credentials;
mod daemon;
mod failover;
mod loading;
mod path;
mod plane;
mod replay;
mod scripts;
mod wire;

const FAMILIES: &[&[Row]] = &[
    clients::ROWS,
    config::ROWS,
    credentials::ROWS,
    daemon::ROWS,
    failover::ROWS,
    loading::ROWS,
    path::ROWS,
    plane::ROWS,
    replay::ROWS,
    scripts::ROWS,
    wire::ROWS,
];

/// A finding, as `id` or `id: part of its message`, and how its fix is proven.
struct Row {
    finding: &'static str,
    proof: Proof,
}

enum Proof {
    Fault(Fault),
    Judgement { reason: &'static str },
    VirtualMachine { case: &'static str },
}

struct Fault {
    set_up: fn() -> Scene,
    is_outage: bool,
}

impl Row {
    const fn fix(finding: &'static str, set_up: fn() -> Scene) -> Self {
        let proof = Proof::Fault(Fault {
            set_up,
            is_outage: false,
        });
        Self { finding, proof }
    }

    const fn outage(finding: &'static str, set_up: fn() -> Scene) -> Self {
        let proof = Proof::Fault(Fault {
            set_up,
            is_outage: true,
        });
        Self { finding, proof }
    }

    const fn judgement(finding: &'static str, reason: &'static str) -> Self {
        let proof = Proof::Judgement { reason };
        Self { finding, proof }
    }

    const fn vm(finding: &'static str, case: &'static str) -> Self {
        let proof = Proof::VirtualMachine { case };
        Self { finding, proof }
    }

    fn id(&self) -> &'static str {
        self.finding.split(':').next().unwrap()
    }

    fn run(&self) {
        if let Proof::Fault(fault) = &self.proof {
            proof::prove(self.finding, fault);
        }
    }
}

fn all_rows() -> impl Iterator<Item = &'static Row> {
    FAMILIES.iter().copied().flatten()
}

#[test]
fn every_finding_has_a_row() {
    let mut ids: Vec<String> = documented::findings()
        .into_iter()
        .map(|kind| kind.id)
        .collect();
    for row in all_rows() {
        assert!(
            ids.iter().any(|id| id == row.id()),
            "docs/findings.md has no {}",
            row.id()
        );
    }
    ids.retain(|id| all_rows().all(|row| row.id() != id));
    assert!(ids.is_empty(), "tests/e2e/fixes has no row for {ids:#?}");
}

#[test]
fn a_row_that_is_not_run_here_has_a_reason_or_a_case() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/vm");
    let files = fs::read_dir(directory).into_iter().flatten().flatten();
    let cases: String = files
        .filter_map(|file| fs::read_to_string(file.path()).ok())
        .collect();
    for row in all_rows() {
        match row.proof {
            Proof::Fault(_) => {}
            Proof::Judgement { reason } => assert!(reason.contains(' '), "{}", row.finding),
            Proof::VirtualMachine { case } => {
                assert!(
                    cases.contains(&format!("fn {case}(")),
                    "tests/vm has no {case}"
                );
            }
        }
    }
}
