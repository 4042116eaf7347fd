//! From statements to blocks, with keepalived's way of carrying on after a mistake.

use super::builder::{Builder, ListBlock};
use super::instance::Tracked;
use super::keywords::{Block, OTHER_BLOCKS, decisive, listed, opens_top_block};
use super::limits::Limit;
use super::line::Line;
use super::model::Config;
use super::problem::{MisreadLine, ProblemKind};
use super::statement::Statement;
use super::words::{UNKNOWN, first_statement, in_ascii, plain_words, text};
use crate::keepalived::version::Version;

/// Before this, a brace counts only as a word of its own at the start or end of a line.
const FREE_BRACES: Version = Version(1, 4, 2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum FrameKind {
    Block(Block),
    List(ListBlock),
    /// Passed over by counting braces; this many are open inside it.
    Skipped(usize),
}

#[derive(Debug)]
struct Frame {
    kind: FrameKind,
    /// What to report if it is never closed.
    unclosed: MisreadLine,
}

pub(crate) struct Grammar {
    pub(crate) builder: Builder,
    version: Version,
    frames: Vec<Frame>,
    awaits_brace: bool,
    after_unknown: bool,
}

impl Grammar {
    pub(crate) fn new(version: Version) -> Self {
        Self {
            builder: Builder::default(),
            version,
            frames: Vec::new(),
            awaits_brace: false,
            after_unknown: false,
        }
    }

    pub(crate) fn report(&mut self, problem: MisreadLine) {
        self.builder.problems.report(problem);
    }

    /// Takes a line that needs no more expansion.
    pub(crate) fn line(&mut self, mut content: &[u8], line: &Line) -> Result<(), Limit> {
        if self.version < FREE_BRACES {
            return self.old_line(content, line);
        }
        while !content.is_empty() {
            let (statement, rest) = first_statement(content);
            if statement.ends_with(b"$") && rest.starts_with(b"{") {
                self.undefined(&text(statement), &text(rest), line);
            }
            self.statement(statement, line)?;
            content = rest;
        }
        Ok(())
    }

    /// Reports a `${NAME}` that was not expanded, and that `before` leads up to.
    fn undefined(&mut self, before: &str, braced: &str, line: &Line) {
        if let (Some(end), FrameKind::Block(_) | FrameKind::List(_)) =
            (braced.find('}'), self.kind())
        {
            let reference = format!("${}", &braced[..=end]);
            let kind = if reference.starts_with("${_ENV ") {
                ProblemKind::TooNew("`${_ENV NAME}`".to_owned(), Version(2, 4, 0))
            } else {
                ProblemKind::Undefined(reference)
            };
            let mut problem = MisreadLine::new(line, kind);
            problem.lose(before.split_whitespace().next().and_then(decisive));
            self.complain(problem);
            self.builder.problems.derailed = true;
        }
    }

    fn old_line(&mut self, content: &[u8], line: &Line) -> Result<(), Limit> {
        let (head, rest) = first_statement(content);
        let opens = rest == b"{" && head.len() + 1 < content.len();
        let skipping = matches!(self.kind(), FrameKind::Skipped(_));
        let names_block =
            head.starts_with(b"vrrp_instance ") || head.starts_with(b"vrrp_sync_group ");
        if names_block && rest == b"{" && !opens && !skipping {
            // The brace becomes the end of the name, and keepalived reads the block without one.
            self.statement(content, line)?;
            return self.statement(rest, line);
        }
        if !rest.is_empty() && !opens && !skipping && !content.contains(&b'$') {
            let feature = "a brace that touches a word or shares its line".to_owned();
            let mut problem = MisreadLine::new(line, ProblemKind::TooNew(feature, FREE_BRACES));
            let words = text(content);
            for word in words.split(['{', '}', ' ', '\t']) {
                problem.lose(decisive(word));
            }
            self.report(problem);
        }
        if skipping {
            let (words, _) = plain_words(content);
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
            version: self.version,
        };
        let is_unknown = words.iter().any(|word| word.contains(UNKNOWN));
        match (self.kind(), keyword) {
            (FrameKind::Skipped(open), _) => self.skip(open, keyword),
            (FrameKind::List(_), "{") => self.unclosed(None),
            (_, "{") if after_unknown => self.builder.problems.derailed = true,
            (FrameKind::Block(Block::Top), "}") | (_, "{") => {
                self.complain(MisreadLine::new(line, ProblemKind::StrayBrace));
            }
            (kind, "}") => {
                self.frames.pop();
                if let (FrameKind::Block(Block::Script), Some(script)) =
                    (kind, self.builder.config.scripts.last_mut())
                {
                    script.end = Some(line.clone());
                }
            }
            (FrameKind::List(_), _) if decisive(keyword).is_some() && keyword.contains('_') => {
                self.unclosed(decisive(keyword));
            }
            // A key's secret need not be known.
            (kind, _)
                if is_unknown
                    && kind != FrameKind::List(ListBlock::Hmac)
                    && !opens_top_block(keyword) =>
            {
                self.unknown_value(kind, &statement);
            }
            (FrameKind::List(list), _) => self.builder.entry(self.block(), list, &statement)?,
            (FrameKind::Block(block), _) => self.keyword(block, &statement)?,
        }
        Ok(())
    }

    /// A script that cannot be known is passed over, and any other value keeps its default.
    fn unknown_value(&mut self, kind: FrameKind, statement: &Statement) {
        if let (FrameKind::Block(Block::Script), Some(frame)) = (kind, self.frames.last_mut()) {
            frame.kind = FrameKind::Skipped(0);
            self.builder.config.scripts.pop();
        } else if self.block() == Block::Instance {
            self.builder.unknown_value(statement);
        }
    }

    fn keyword(&mut self, block: Block, statement: &Statement) -> Result<(), Limit> {
        let Statement { keyword, line, .. } = *statement;
        if let Some(since) = introduced(block, keyword).filter(|&since| self.version < since) {
            let kind = ProblemKind::TooNew(format!("`{keyword}` in this place"), since);
            self.unknown(MisreadLine::new(line, kind), decisive(keyword));
            return Ok(());
        }
        if !block.knows(keyword) {
            self.unknown_keyword(block, statement);
            return Ok(());
        }
        if statement.open_quote && keyword != "script" && !keyword.starts_with("notify") {
            self.report(statement.open_quote());
        }
        self.builder.problems.derailed &= block != Block::Top;
        let opened = match (block, Block::opened_by(keyword)) {
            (Block::Top, Some(Block::Global)) => FrameKind::Block(Block::Global),
            (Block::Top, Some(named)) => match self.builder.open_block(named, statement)? {
                true => FrameKind::Block(named),
                false => FrameKind::Skipped(0),
            },
            (Block::Top, _) if listed(OTHER_BLOCKS, keyword).is_some() => {
                let opened = self.builder.open_other(statement)?;
                opened.map_or(FrameKind::Skipped(0), FrameKind::List)
            }
            _ => match list_opened_by(keyword) {
                Some(list) => {
                    self.builder.open_list(list, line);
                    FrameKind::List(list)
                }
                None => {
                    self.builder.setting(block, statement);
                    return Ok(());
                }
            },
        };
        self.frames.push(Frame {
            kind: opened,
            unclosed: MisreadLine::new(line, ProblemKind::Unclosed),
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
        let plain = in_ascii(keyword);
        let quiet = self.builder.problems.derailed || self.builder.problems.is_full();
        let meant = (!quiet).then(|| block.meant(plain.trim())).flatten();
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
                meant: meant
                    .map(|(keyword, value)| format!("{keyword} {value}").trim_end().to_owned()),
            },
        };
        let lost = decisive(&plain).or_else(|| decisive(meant?.0));
        self.unknown(MisreadLine::new(line, kind), lost);
        // A keyword of a block at the top level: a brace has closed that block too early.
        self.builder.problems.derailed |= block == Block::Top && Block::Instance.knows(keyword);
    }

    fn unknown(&mut self, mut problem: MisreadLine, lost: Option<&'static str>) {
        problem.lose(lost);
        self.complain(problem);
        self.after_unknown = true;
    }

    fn complain(&mut self, problem: MisreadLine) {
        self.builder.problems.report_unless_derailed(problem);
    }

    fn unclosed(&mut self, lost: Option<&'static str>) {
        if let Some(frame) = self.frames.last() {
            let mut problem = frame.unclosed.clone();
            problem.lose(lost);
            self.complain(problem);
            self.builder.problems.derailed = true;
        }
    }

    fn missing_brace(&mut self) {
        let Some(frame) = self.frames.last() else {
            return;
        };
        let problem = MisreadLine::new(&frame.unclosed.line, ProblemKind::MissingBrace);
        if frame.kind == FrameKind::Skipped(0) {
            self.frames.pop();
        }
        self.complain(problem);
    }

    fn skip(&mut self, open: usize, word: &str) {
        let Some(frame) = self.frames.last_mut() else {
            return;
        };
        match word {
            "{" => frame.kind = FrameKind::Skipped(open + 1),
            "}" if open > 0 => frame.kind = FrameKind::Skipped(open - 1),
            "}" => drop(self.frames.pop()),
            _ if word.starts_with("vrrp_") => frame.unclosed.lose(decisive(word)),
            _ => {}
        }
    }

    fn kind(&self) -> FrameKind {
        (self.frames.last()).map_or(FrameKind::Block(Block::Top), |frame| frame.kind)
    }

    /// The innermost open block that is not a list.
    fn block(&self) -> Block {
        match self.frames.first().map(|frame| frame.kind) {
            Some(FrameKind::Block(block)) => block,
            _ => Block::Top,
        }
    }

    pub(crate) fn finish(mut self) -> Result<Config, Limit> {
        self.unclosed(None);
        self.builder.finish(self.version)
    }
}

/// The list that a keyword opens inside a block.
fn list_opened_by(keyword: &str) -> Option<ListBlock> {
    Some(match keyword {
        "virtual_ipaddress" => ListBlock::Addresses,
        "virtual_ipaddress_excluded" => ListBlock::ExcludedAddresses,
        "unicast_peer" => ListBlock::UnicastPeers,
        "authentication" => ListBlock::Authentication,
        "group" => ListBlock::Members,
        "virtual_routes" | "virtual_rules" => ListBlock::Routes,
        "track_script" => ListBlock::Tracks(Tracked::Script),
        "track_interface" => ListBlock::Tracks(Tracked::Interface),
        "track_process" => ListBlock::Tracks(Tracked::Process),
        "track_file" => ListBlock::Tracks(Tracked::File),
        "track_bfd" => ListBlock::Tracks(Tracked::Bfd),
        "auth_hmac" => ListBlock::Hmac,
        "notification_email" => ListBlock::Other,
        _ => return None,
    })
}

/// The first version that knows a keyword which the model reads.
fn introduced(block: Block, keyword: &str) -> Option<Version> {
    match (block, keyword) {
        (Block::Global, "umask") => Some(Version(2, 0, 9)),
        (Block::Top, "track_file") => Some(Version(2, 1, 0)),
        (Block::Instance, "unicast_fault_no_peer") => Some(Version(2, 2, 5)),
        (Block::Global | Block::Instance, "v3_checksum_as_v2") => Some(Version(2, 2, 8)),
        (Block::Global, "vrrp_delay_after_boot") | (Block::Instance, "auth_hmac") => {
            Some(Version(2, 4, 0))
        }
        (Block::Global, "use_symlink_paths") => Some(Version(2, 3, 0)),
        (Block::Group, "track_script" | "sync_group_tracking_weight")
        | (Block::Group | Block::Instance, "track_file") => Some(Version(2, 0, 0)),
        (Block::Top, "vrrp_track_process") | (Block::Group | Block::Instance, "track_process") => {
            Some(Version(2, 0, 11))
        }
        _ => None,
    }
}
