use super::*;

const START: u64 = 1_800_000_000;

fn run(reason: Reason, second: u64) -> Observation {
    Observation {
        check: "https://127.0.0.1:6443/readyz".into(),
        verdict: Transition {
            time: START + second,
            reason: reason.id().into(),
            exit: reason.code(),
            ..Transition::default()
        },
        ..Observation::default()
    }
}

/// The news of all the runs, with the state going through its file format between them.
fn news_of(runs: impl IntoIterator<Item = Observation>) -> (State, Vec<News>) {
    let (mut state, mut all) = (State::default(), Vec::new());
    for run in runs {
        let (after, news) = advance(state, &run);
        state = State::parse(after.render().as_bytes()).unwrap();
        assert_eq!(state, after);
        all.extend(news);
    }
    (state, all)
}

fn outage(seconds: u64, runs: u64) -> Outage {
    Outage { seconds, runs }
}

fn recovered(was: Reason, outage: Outage) -> News {
    let was = was.id().into();
    News::Recovered { was, outage }
}

#[test]
fn an_hours_outage_is_twelve_lines_and_its_end() {
    let failures = (0..1200).map(|index| run(Reason::Refused, index * 3));
    let (state, news) = news_of(failures.chain([run(Reason::Ok, 3600), run(Reason::Ok, 3603)]));
    let mut expected = vec![News::Failure];
    expected.extend((1..12).map(|index| News::Reminder(outage(index * 300, index * 100 + 1))));
    expected.push(recovered(Reason::Refused, outage(3600, 1200)));
    assert_eq!(news, expected);
    assert_eq!((state.transitions.len(), state.last_run), (2, START + 3603));
}

#[test]
fn a_new_reason_is_news_but_the_same_outage() {
    let reasons = [Reason::Refused, Reason::TlsTimeout, Reason::Ok];
    let (_, news) = news_of(reasons.into_iter().zip([0, 3, 6]).map(|(r, s)| run(r, s)));
    let end = recovered(Reason::TlsTimeout, outage(6, 2));
    assert_eq!(news, [News::Failure, News::Failure, end]);
}

#[test]
fn a_clock_set_back_does_not_silence_the_reminder() {
    let (_, news) = news_of([run(Reason::Refused, 9000), run(Reason::Refused, 0)]);
    assert_eq!(news, [News::Failure, News::Reminder(outage(0, 2))]);
}

#[test]
fn a_run_that_was_overtaken_repeats_no_line() {
    let (_, news) = news_of([run(Reason::Refused, 1), run(Reason::Refused, 0)]);
    assert_eq!(news, [News::Failure]);
}

#[test]
fn another_check_on_the_same_file_neither_ends_nor_hides_an_outage() {
    let other = |reason| Observation {
        check: "http://127.0.0.1:8404/".into(),
        ..run(reason, 1)
    };
    let (_, news) = news_of([run(Reason::Refused, 0), other(Reason::Ok)]);
    assert_eq!(news, [News::Failure]);
    let (_, news) = news_of([run(Reason::Refused, 0), other(Reason::Refused)]);
    assert_eq!(news, [News::Failure, News::Failure]);
}

#[test]
fn an_expiring_certificate_is_news_once_a_day() {
    let expiry = Expiry {
        role: "server",
        subject: "CN=kube-apiserver".into(),
        not_after: START + 9 * DAY,
    };
    let runs = [0, 3, DAY - 1, DAY, DAY + 3].map(|second| Observation {
        expiring: vec![expiry.clone()],
        ..run(Reason::Ok, second)
    });
    assert_eq!(news_of(runs).1, vec![News::Expiring(expiry); 2]);
}

#[test]
fn only_the_latest_transitions_are_kept() {
    let flapping =
        (0..100).map(|second| run([Reason::Ok, Reason::Closed][second % 2], second as _));
    let (state, _) = news_of(flapping);
    let times: Vec<_> = state
        .transitions
        .iter()
        .map(|transition| transition.time - START)
        .collect();
    assert_eq!(times, Vec::from_iter(90..100));
}
