//! `make failover`: how long clients on another host lose the API, for each recipe and event.
//!
//! Every recipe has a VIP and daemons of its own on the same three nodes, so one fault tries them
//! all. A run lasts until the slowest has recovered; name only the new recipes for a quick answer.

mod clients;
mod events;
mod plane;
mod recipes;

use std::thread;
use std::time::{Duration, Instant};

use apicheck_lab::table;

use self::clients::{Clients, Suffering, kept_connections};
use self::events::{EVENTS, Event, Expect};
use self::plane::Plane;
use self::recipes::{Group, RECIPES, Recipe};
use crate::measure;

/// A client that has not recovered by then is reported with what it has lost so far.
const LONGEST_RUN: Duration = Duration::from_secs(60);
/// How long every client must have been served for a run to end.
const CALM: Duration = Duration::from_secs(2);

/// What one recipe's clients went through in one run.
#[derive(Debug, Clone, Copy)]
struct Run {
    suffering: Suffering,
    /// Whether the VIP was ever seen anywhere but on the first node alone.
    moved: bool,
    /// Whether what the event should lead to was seen, such as the VIP's return.
    happened: bool,
    /// How many of the HTTP/2 connections from before the event are gone.
    connections_cut: usize,
}

/// Runs the recipes and events that `words` name, or all of them, and prints the table. Returns
/// whether the shipped configs met their targets, or `None` for a word that names nothing.
pub fn run(runs: usize, words: &[String]) -> Option<bool> {
    let is_known = |word: &String| {
        RECIPES.iter().any(|recipe| recipe.name == word)
            || EVENTS.iter().any(|event| event.name == word)
    };
    if !words.iter().all(is_known) {
        return None;
    }
    let recipes = chosen(&RECIPES, |recipe| recipe.name, words);
    let mut plane = Plane::start(&recipes);
    let mut rows = Vec::new();
    for event in chosen(&EVENTS, |event| event.name, words) {
        let runs = if event.is_long() { 1 } else { runs };
        let results: Vec<Vec<Run>> = (0..runs).map(|_| suffer(&mut plane, event)).collect();
        for (index, recipe) in recipes.iter().enumerate() {
            let runs: Vec<Run> = results.iter().map(|result| result[index]).collect();
            rows.push(row(event, recipe, &runs));
        }
    }
    println!(
        "Seconds lost, as median / worst, on {}.\n",
        measure::machine()
    );
    let header = [
        "Event",
        "Recipe",
        "Runs",
        "New connections",
        "Kept connection",
        "Watch",
        "Runs with a move",
        "Watches cut",
        "Connections cut",
        "Target",
        "",
    ];
    let all_met = rows.iter().all(|(_, met)| *met);
    table::print(
        &header,
        &rows.into_iter().map(|(row, _)| row).collect::<Vec<_>>(),
    );
    Some(all_met)
}

/// The items that `words` name, or all if they name none.
fn chosen<T>(items: &'static [T], name: fn(&T) -> &str, words: &[String]) -> Vec<&'static T> {
    let is_named = |item: &T| words.iter().any(|word| word == name(item));
    let takes_all = !items.iter().any(is_named);
    items
        .iter()
        .filter(|item| takes_all || is_named(item))
        .collect()
}

/// Lets the event happen once, and gives what it did to each recipe.
fn suffer(plane: &mut Plane, event: &Event) -> Vec<Run> {
    plane.settle();
    (event.prepare)(plane);
    let start_clients = |group: &Group| Clients::start(&plane.client, group.address());
    let clients: Vec<Clients> = plane.groups.iter().map(start_clients).collect();
    plane.client.wait_for("every client to be served", || {
        clients
            .iter()
            .all(|client| client.is_served(CALM / 2, true))
    });
    let connections =
        |plane: &Plane, group: &Group| kept_connections(&plane.client, group.address());
    let before: Vec<_> = plane
        .groups
        .iter()
        .map(|group| connections(plane, group))
        .collect();
    assert!(
        before.iter().all(|kept| kept.len() >= 2),
        "each proxy must have a connection: {before:?}"
    );
    // The fault must not fall at the same point of every check's interval.
    thread::sleep(Duration::from_millis(fastrand::u64(..3000)));

    let start = Instant::now();
    (event.inject)(plane);
    let mut moved = vec![false; clients.len()];
    let mut reacted: Vec<Option<Instant>> = vec![None; clients.len()];
    loop {
        thread::sleep(Duration::from_millis(100));
        for (index, group) in plane.groups.iter().enumerate() {
            moved[index] |= group.has_moved();
            if reacted[index].is_none() && event.expect.has_happened(group, start) {
                reacted[index] = Some(Instant::now());
            }
        }
        let has_recovered = |(client, reacted): (&Clients, &Option<Instant>)| {
            reacted.is_some_and(|time| time.elapsed() > CALM)
                && client.is_served(CALM, event.watch_counts)
        };
        let is_late = start.elapsed() > LONGEST_RUN && !event.is_long();
        if is_late || clients.iter().zip(&reacted).all(has_recovered) {
            break;
        }
    }
    let mut runs = Vec::new();
    for (index, group) in plane.groups.iter().enumerate() {
        let suffering = clients[index].since(start);
        let after = connections(plane, group);
        let run = Run {
            suffering,
            moved: moved[index],
            happened: reacted[index].is_some(),
            connections_cut: before[index]
                .iter()
                .filter(|kept| !after.contains(kept))
                .count(),
        };
        eprintln!("{} {}: {run:.1?}", event.name, group.recipe.name);
        runs.push(run);
    }
    drop(clients);
    (event.mend)(plane);
    runs
}

/// The row's cells, and whether it does not miss a target.
fn row(event: &Event, recipe: &Recipe, runs: &[Run]) -> (Vec<String>, bool) {
    let times = |time: fn(&Suffering) -> Duration| {
        let all = runs.iter().map(|run| time(&run.suffering));
        let (median, worst) = (measure::median(all.clone()), all.max().unwrap_or_default());
        let cell = format!("{:.1} / {:.1}", median.as_secs_f64(), worst.as_secs_f64());
        (median, cell)
    };
    let (new, kept) = (times(|lost| lost.new), times(|lost| lost.kept));
    let watch = times(|lost| lost.watch);
    let moves = runs.iter().filter(|run| run.moved).count();
    let cuts: usize = runs.iter().map(|run| run.suffering.cuts).sum();
    let connections_cut: usize = runs.iter().map(|run| run.connections_cut).sum();
    let happened = runs.iter().all(|run| run.happened);
    let (target, met) = match event.expect {
        Expect::Avoided(most) | Expect::Returned(most) => {
            let lost = match event.watch_counts {
                true => new.0.max(kept.0).max(watch.0),
                false => new.0,
            };
            (format!("{} s", most.as_secs_f64()), lost <= most)
        }
        Expect::Nothing(_) => (
            "no move, no cut".into(),
            moves + cuts + connections_cut == 0,
        ),
    };
    let verdict = match (recipe.is_shipped(), met) {
        _ if !happened => "NOT SEEN",
        (false, _) => "",
        (true, true) => "met",
        (true, false) => "MISSED",
    };
    let cells = [
        event.name.into(),
        recipe.name.into(),
        runs.len().to_string(),
        new.1,
        kept.1,
        if event.watch_counts {
            watch.1
        } else {
            "not awaited".into()
        },
        moves.to_string(),
        cuts.to_string(),
        connections_cut.to_string(),
        target,
        verdict.into(),
    ];
    (cells.into(), (met && happened) || !recipe.is_shipped())
}
