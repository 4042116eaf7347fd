//! From statements to blocks, with keepalived's way of carrying on after a mistake.

use super::keywords::{Block, OTHER_BLOCKS, OTHER_LISTS, decisive, listed, opens_top_block};
use super::limits::{Limit, MAX_PROBLEMS};
use super::model::{Config, Line};
use super::problem::{Problem, ProblemKind};
use super::settle::Drafts;
use super::statements::Statement;
use super::words::{first_statement, plain_words, text};
use crate::keepalived::version::Version;

/// Before this, a brace counts only as a word of its own at the start or end of a line.
const FREE_BRACES: Version = Version(1, 4, 2);

/// A block whose every line is an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum List {
    Addresses,
    Scripts,
    Members,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Block(Block),
    List(List),
    /// Passed over by counting braces; this many are open inside it.
    Skipped(usize),
}

#[derive(Debug)]
struct Frame {
    kind: Kind,
    /// What to report if it is never closed.
    unclosed: Problem,
}

pub struct Grammar {
    pub config: Config,
    pub(super) version: Version,
    pub(super) drafts: Drafts,
    frames: Vec<Frame>,
    awaits_brace: bool,
    /// Whether the last problem has put the blocks out of step. Until the next top-level block,
    /// further complaints would only repeat it.
    derailed: bool,
    after_unknown: bool,
}

impl Grammar {
    pub fn new(version: Version) -> Self {
        Self {
            config: Config::default(),
            version,
            drafts: Drafts::new(),
            frames: Vec::new(),
            awaits_brace: false,
            derailed: false,
            after_unknown: false,
        }
    }

    /// Records a problem. A line gets only its first, made fatal if a later one is.
    pub fn report(&mut self, problem: Problem) {
        let first_fatal = problem.fatal && self.config.fatal_problem().is_none();
        let problems = &mut self.config.problems;
        let same_line = |known: &&mut Problem| {
            known.line.number == problem.line.number && known.line.file == problem.line.file
        };
        if let Some(known) = problems.iter_mut().rev().find(same_line) {
            known.fatal |= problem.fatal;
            (problem.lost.iter()).for_each(|keyword| known.lose(Some(keyword)));
        } else if problems.len() < MAX_PROBLEMS || first_fatal {
            problems.push(problem);
        }
    }

    /// Takes a line that needs no more expansion.
    pub fn line(&mut self, mut content: &[u8], line: &Line) -> Result<(), Limit> {
        if self.version < FREE_BRACES {
            return self.old_line(content, line);
        }
        while !content.is_empty() {
            let (statement, rest) = first_statement(content);
            if statement.ends_with(b"$") && rest.starts_with(b"{") {
                self.undefined(&text(rest), line);
            }
            self.statement(statement, line)?;
            content = rest;
        }
        Ok(())
    }

    fn undefined(&mut self, braced: &str, line: &Line) {
        if let (Some(end), Kind::Block(_) | Kind::List(_)) = (braced.find('}'), self.kind()) {
            let reference = format!("${}", &braced[..=end]);
            self.complain(Problem::new(line, ProblemKind::Undefined(reference)));
            self.derailed = true;
        }
    }

    fn old_line(&mut self, content: &[u8], line: &Line) -> Result<(), Limit> {
        let (head, rest) = first_statement(content);
        let opens = rest == b"{" && head.len() + 1 < content.len();
        let skipping = matches!(self.kind(), Kind::Skipped(_));
        if !rest.is_empty() && !opens && !skipping && !content.contains(&b'$') {
            let feature = "a brace that touches a word or shares its line".to_owned();
            let mut problem = Problem::new(line, ProblemKind::TooNew(feature, FREE_BRACES));
            let words = text(content);
            (words.split(['{', '}', ' ', '\t'])).for_each(|word| problem.lose(decisive(word)));
            self.report(problem);
        }
        if skipping {
            let words = plain_words(content).0;
            return words.iter().try_for_each(|word| self.statement(word, line));
        }
        if opens {
            self.statement(head, line)?;
            return self.statement(rest, line);
        }
        self.statement(content, line)
    }

    fn statement(&mut self, raw: &[u8], line: &Line) -> Result<(), Limit> {
        let (words, open_quote) = plain_words(raw);
        let words: Vec<String> = words.into_iter().map(text).collect();
        let Some((keyword, operands)) = words.split_first() else {
            return Ok(());
        };
        let keyword = keyword.as_str();
        let after_unknown = std::mem::take(&mut self.after_unknown);
        if std::mem::take(&mut self.awaits_brace) {
            if keyword == "{" {
                return Ok(());
            }
            self.missing_brace();
        }
        let statement = Statement {
            keyword,
            operands,
            raw,
            open_quote,
            line,
        };
        match (self.kind(), keyword) {
            (Kind::Skipped(open), _) => self.skip(open, keyword),
            (Kind::List(_), "{") => self.unclosed(None),
            (_, "{") if after_unknown => self.derailed = true,
            (Kind::Block(Block::Top), "}") | (_, "{") => {
                self.complain(Problem::new(line, ProblemKind::StrayBrace));
            }
            (_, "}") => drop(self.frames.pop()),
            (Kind::List(_), _) if decisive(keyword).is_some() && keyword.contains('_') => {
                self.unclosed(decisive(keyword));
            }
            (Kind::List(list), _) => self.entry(list, &statement)?,
            (Kind::Block(block), _) => self.keyword(block, &statement)?,
        }
        Ok(())
    }

    fn keyword(&mut self, block: Block, statement: &Statement) -> Result<(), Limit> {
        let Statement { keyword, line, .. } = *statement;
        if let Some(since) = introduced(block, keyword).filter(|&since| self.version < since) {
            let kind = ProblemKind::TooNew(format!("`{keyword}` in this place"), since);
            self.unknown(Problem::new(line, kind), decisive(keyword));
            return Ok(());
        }
        if !block.knows(keyword) {
            self.unknown_keyword(block, statement);
            return Ok(());
        }
        if statement.open_quote && keyword != "script" && !keyword.starts_with("notify") {
            self.report(Problem::new(line, ProblemKind::OpenQuote));
        }
        self.derailed &= block != Block::Top;
        let opened = match (block, keyword) {
            (Block::Top, "global_defs") => Kind::Block(Block::Global),
            (Block::Top, "vrrp_script" | "vrrp_instance" | "vrrp_sync_group") => {
                self.open(statement)?.map_or(Kind::Skipped(0), Kind::Block)
            }
            (Block::Top, _) if listed(OTHER_BLOCKS, keyword).is_some() => {
                self.config.has_virtual_servers |= keyword == "virtual_server";
                Kind::Skipped(0)
            }
            (_, "virtual_ipaddress" | "virtual_ipaddress_excluded") => Kind::List(List::Addresses),
            (_, "track_script") => Kind::List(List::Scripts),
            (_, "group") => Kind::List(List::Members),
            (_, "track_file" | "track_process" | "track_bfd") => {
                self.drafts.track_other(block);
                Kind::List(List::Other)
            }
            _ if listed(OTHER_LISTS, keyword).is_some() => Kind::List(List::Other),
            _ => {
                self.setting(block, statement);
                return Ok(());
            }
        };
        self.frames.push(Frame {
            kind: opened,
            unclosed: Problem::new(line, ProblemKind::Unclosed),
        });
        self.awaits_brace = true;
        Ok(())
    }

    fn unknown_keyword(&mut self, block: Block, statement: &Statement) {
        let Statement { keyword, line, .. } = *statement;
        if keyword == "\\" {
            // All that is left of a comment that ends in a backslash.
            return;
        }
        if block != Block::Top && opens_top_block(keyword) {
            self.after_unknown = true;
            return self.unclosed(decisive(keyword));
        }
        let unmarked = keyword.trim_start_matches('\u{feff}');
        let quiet = self.derailed || self.config.problems.len() >= MAX_PROBLEMS;
        let name = unmarked.split('=').next().unwrap_or(unmarked);
        let meant = (!quiet).then(|| block.nearest(name)).flatten();
        let expansion = match keyword.as_bytes() {
            [b'$', ..] => Some(Version(1, 4, 0)),
            [b'~', b'S', b'E', b'Q', ..] => Some(Version(2, 0, 9)),
            [b'~', b'L', b'S', b'T', ..] => Some(Version(2, 1, 0)),
            _ => None,
        };
        let kind = match expansion.filter(|&since| self.version < since) {
            Some(since) => ProblemKind::TooNew(format!("`{keyword}`"), since),
            None => ProblemKind::UnknownKeyword {
                word: keyword.to_owned(),
                block: block.keyword(),
                meant,
            },
        };
        let lost = decisive(unmarked).or(meant.and_then(decisive));
        self.unknown(Problem::new(line, kind), lost);
        // A keyword of a block at the top level: a brace has closed that block too early.
        self.derailed |= block == Block::Top && Block::Instance.knows(keyword);
    }

    fn unknown(&mut self, mut problem: Problem, lost: Option<&'static str>) {
        problem.lose(lost);
        self.complain(problem);
        self.after_unknown = true;
    }

    /// Reports a problem, or adds what it loses to the one that caused it.
    pub(super) fn complain(&mut self, problem: Problem) {
        match self.config.problems.last_mut() {
            Some(cause) if self.derailed => {
                (problem.lost.iter()).for_each(|keyword| cause.lose(Some(keyword)));
            }
            _ => self.report(problem),
        }
    }

    fn unclosed(&mut self, lost: Option<&'static str>) {
        if let Some(frame) = self.frames.last() {
            let mut problem = frame.unclosed.clone();
            problem.lose(lost);
            self.complain(problem);
            self.derailed = true;
        }
    }

    fn missing_brace(&mut self) {
        let Some(frame) = self.frames.last() else {
            return;
        };
        let problem = Problem::new(&frame.unclosed.line, ProblemKind::MissingBrace);
        if frame.kind == Kind::Skipped(0) {
            self.frames.pop();
        }
        self.complain(problem);
    }

    fn skip(&mut self, open: usize, word: &str) {
        let Some(frame) = self.frames.last_mut() else {
            return;
        };
        match word {
            "{" => frame.kind = Kind::Skipped(open + 1),
            "}" if open > 0 => frame.kind = Kind::Skipped(open - 1),
            "}" => drop(self.frames.pop()),
            _ if word.starts_with("vrrp_") => frame.unclosed.lose(decisive(word)),
            _ => {}
        }
    }

    fn kind(&self) -> Kind {
        (self.frames.last()).map_or(Kind::Block(Block::Top), |frame| frame.kind)
    }

    /// The innermost open block that is not a list.
    pub(super) fn block(&self) -> Block {
        match self.frames.first().map(|frame| frame.kind) {
            Some(Kind::Block(block)) => block,
            _ => Block::Top,
        }
    }

    pub fn finish(&mut self) -> Result<Config, Limit> {
        self.unclosed(None);
        let mut config = std::mem::take(&mut self.config);
        self.drafts.settle(&mut config, self.version)?;
        Ok(config)
    }
}

/// The first version that knows a keyword which our model reads.
fn introduced(block: Block, keyword: &str) -> Option<Version> {
    match (block, keyword) {
        (Block::Global, "umask") => Some(Version(2, 0, 9)),
        (Block::Global, "use_symlink_paths") => Some(Version(2, 3, 0)),
        (Block::Group, "track_script" | "sync_group_tracking_weight")
        | (Block::Group | Block::Instance, "track_file") => Some(Version(2, 0, 0)),
        (Block::Top, "vrrp_track_process") | (Block::Group | Block::Instance, "track_process") => {
            Some(Version(2, 0, 11))
        }
        _ => None,
    }
}
