//! What the check is told: by servers, by its command line and by its earlier runs.

use apicheck::probe::{Credentials, Reply, Target, readyz};
use apicheck::report::state::State;

/// A body from `/readyz`. Whatever it says, only the status makes it healthy.
pub fn readyz(input: &[u8]) {
    let body = String::from_utf8_lossy(input).into_owned();
    assert!(readyz::checks(&body).count() <= body.lines().count());
    let nobody = Credentials::load(&Default::default(), &|_| unreachable!("no file is named"));
    let nobody = nobody.expect("no credentials");
    for url in [
        "https://127.0.0.1:6443",
        "https://127.0.0.1:6443/readyz/etcd",
    ] {
        let target = Target::parse(url).expect("a sound URL");
        for status in [200, 302, 403, 429, 500] {
            let reply = Reply {
                status,
                body: body.clone(),
                location: Some(body.clone()),
            };
            let fault = readyz::judge(&target, &reply, &nobody);
            assert_eq!(fault.is_none(), status == 200);
        }
    }
}

/// A `--url`. It must mean the same once printed, since hints print it to be pasted.
pub fn url(input: &[u8]) {
    let Ok(target) = Target::parse(&String::from_utf8_lossy(input)) else {
        return;
    };
    // The port and path that printing adds may take it past the limit on length.
    if target.url().len() > 1000 {
        return;
    }
    assert_eq!(Target::parse(&target.url()).ok().as_ref(), Some(&target));
    let short = Target::parse(&target.option_value()).map(|target| target.to_string());
    assert_eq!(short.ok(), Some(target.to_string()));
}

/// A state file. Whatever is read from one must survive being saved.
pub fn state(input: &[u8]) {
    if let Ok(state) = State::parse(input) {
        assert_eq!(State::parse(state.render().as_bytes()), Ok(state));
    }
}
