//! The fuzz targets. Each feeds any bytes to a parser, and panics if the result breaks a promise.
//!
//! `inputs/TARGET` holds a target's seeds and past findings. `cargo test` replays them, and
//! `make fuzz` searches on from them.

mod check;
mod credentials;
mod explain;
mod keepalived;
mod node;
mod packet;
mod shell;

pub use check::{readyz, state, url};
pub use credentials::{kubeconfig, pem, x509};
pub use explain::{explain, log};
pub use keepalived::keepalived;
pub use node::{environment, manifest, unit};
pub use packet::packet;
pub use shell::shell;

/// Asserts that a parser names a line that the input has, or the one just past its end.
fn assert_line_exists(line: usize, input: &[u8]) {
    let breaks = input.iter().filter(|byte| b"\r\n".contains(byte)).count();
    assert!(line <= breaks + 2, "line {line} of {}", breaks + 1);
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    macro_rules! replay {
        ($($target:ident)*) => {
            $(#[test]
            fn $target() {
                replay(stringify!($target), super::$target);
            })*
        };
    }

    replay!(environment explain keepalived kubeconfig log manifest packet pem readyz shell state unit url x509);

    /// Runs each kept input whole, and cut short at a hundred places.
    fn replay(name: &str, target: fn(&[u8])) {
        let inputs = Path::new(env!("CARGO_MANIFEST_DIR")).join("inputs");
        for file in fs::read_dir(inputs.join(name)).unwrap() {
            let path = file.unwrap().path();
            println!("{}", path.display());
            let input = fs::read(path).unwrap();
            for length in (0..=input.len()).rev().step_by(1 + input.len() / 100) {
                target(&input[..length]);
            }
        }
    }
}
