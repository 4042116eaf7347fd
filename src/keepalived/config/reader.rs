//! From files to statements: lines, comments, `@id`, expansions and includes.

use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::expand::{Definitions, Repetition, definition, is_multiline};
use super::grammar::Grammar;
use super::limits::*;
use super::line::Line;
use super::model::Config;
use super::problem::{MisreadLine, ProblemKind};
use super::words::{
    UNKNOWN, before_nul, include_operand, is_space, split_comment, strip_comment, text,
};
use super::{Dialect, ReadError};
use crate::keepalived::version::Version;
use crate::node::glob::{self, Budget, Matches};
use crate::node::root::Root;

/// What an expanded line is charged beyond its length, so that empty ones are bounded too.
const LINE_COST: usize = 32;
const BYTE_ORDER_MARKS: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];
const FNV_PRIME: u64 = 0x100_0000_01b3;

/// Where included files and `${_ENV NAME}` come from. A line that lacks its source is left out.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Includes<'a> {
    pub(crate) absolute: Option<&'a Root>,
    /// The tree that holds the file which is being read.
    pub(crate) relative: Option<&'a Root>,
    /// keepalived's environment, as `NAME=value` words.
    pub(crate) environment: Option<&'a [OsString]>,
}

pub(crate) struct ConfigReader<'a> {
    includes: Includes<'a>,
    dialect: &'a Dialect,
    grammar: Grammar,
    definitions: Definitions<'a>,
    /// The name and value of a definition whose last line ended in a backslash.
    continued: Option<(Vec<u8>, Vec<u8>)>,
    /// Device and inode of each file being read, outermost first.
    open: Vec<(u64, u64)>,
    depth: usize,
    bytes: Budget,
    expansion: Budget,
    /// The line being read, for an error about a limit.
    current: Line,
}

impl<'a> ConfigReader<'a> {
    /// Reads `bytes` as the content of the main file. `installed` is that file, if keepalived is to open it.
    pub(crate) fn read(
        includes: Includes<'a>,
        dialect: &'a Dialect,
        path: &Path,
        bytes: &Arc<[u8]>,
        installed: Option<Metadata>,
    ) -> Result<Config, ReadError> {
        let mut reader = Self {
            includes,
            dialect,
            grammar: Grammar::new(dialect.version),
            definitions: Definitions::new(dialect, includes.environment),
            continued: None,
            open: Vec::new(),
            depth: 0,
            bytes: Budget(MAX_BYTES),
            expansion: Budget(MAX_EXPANSION),
            current: Line::new(path, 0, ""),
        };
        if let Some(metadata) = installed {
            reader.open.push((metadata.dev(), metadata.ino()));
            if metadata.mode() & 0o111 != 0 {
                let kind = ProblemKind::SkippedFile(path.into());
                let problem = MisreadLine::new(&reader.current, kind);
                reader.grammar.report(problem.fatal_if(true));
            }
        }
        let config = reader
            .file(path, bytes)
            .and_then(|()| reader.grammar.finish());
        config.map_err(|limit| ReadError::Refused(reader.current, limit))
    }

    fn file(&mut self, path: &Path, bytes: &Arc<[u8]>) -> Result<(), Limit> {
        self.bytes.spend(bytes.len()).or(Err(Limit::Bytes))?;
        let config = &mut self.grammar.builder.config;
        config.files.push(path.to_owned());
        config.contents.push(bytes.clone());
        let file: Arc<Path> = path.into();
        self.enter_directory_of(path)?;
        for (index, raw) in bytes.split(|&byte| byte == b'\n').enumerate() {
            let raw = raw.strip_suffix(b"\r").unwrap_or(raw);
            if raw.trim_ascii().is_empty() && self.continued.is_none() {
                continue;
            }
            let written = text(&raw[..raw.len().min(MAX_LINE)]);
            let line = Line::new(file.clone(), index + 1, &written)
                .with_comment_at(split_comment(written.as_bytes(), self.version()).1);
            self.current = line.clone();
            if index == 0 && BYTE_ORDER_MARKS.iter().any(|mark| raw.starts_with(mark)) {
                self.report(&line, ProblemKind::ByteOrderMark);
            }
            if raw.trim_ascii_end().len() > MAX_LINE {
                self.report(&line, ProblemKind::LongLine);
            }
            if raw.is_empty() {
                self.continue_definition(b"")?;
            }
            for piece in raw.chunks(MAX_LINE) {
                self.physical_line(before_nul(piece), &line)?;
            }
        }
        Ok(())
    }

    fn physical_line(&mut self, raw: &[u8], line: &Line) -> Result<(), Limit> {
        let version = self.version();
        let mut kept = strip_comment(raw, version);
        if version.copies_config() {
            // The VRRP process reads the parent's stripped copy, and strips it again.
            kept = strip_comment(&kept, version);
        }
        if kept.is_empty() {
            return Ok(());
        }
        if include_operand(&kept, version).is_none() {
            let config = &mut self.grammar.builder.config;
            config.reads_environment |= text(&kept).contains("${_ENV");
            for &byte in kept.iter().chain(b"\n") {
                config.digest = (config.digest ^ u64::from(byte)).wrapping_mul(FNV_PRIME);
            }
        }
        if self.continued.is_some() {
            return self.continue_definition(&kept);
        }
        if kept[0] == b'@' && raw[0] != b'@' && version <= Version(1, 3, 5) {
            return self.grammar.line(&kept, line);
        }
        self.logical_line(kept, line)
    }

    fn continue_definition(&mut self, piece: &[u8]) -> Result<(), Limit> {
        let Some((name, mut value)) = self.continued.take() else {
            return Ok(());
        };
        let Some(unfinished) = piece.strip_suffix(b"\\") else {
            value.extend(piece);
            return self.definitions.set(&name, &value);
        };
        if !unfinished.trim_ascii().is_empty() {
            value.extend(unfinished.trim_ascii());
            value.push(b'\n');
        }
        self.continued = Some((name, value));
        Ok(())
    }

    /// Applies conditions, definitions and repetitions until the line is a plain one.
    fn logical_line(&mut self, mut content: Vec<u8>, line: &Line) -> Result<(), Limit> {
        let version = self.version();
        while version >= Version(1, 4, 0) || content.starts_with(b"@") {
            if let Some(condition) = content.strip_prefix(b"@") {
                self.expansion.spend(content.len())?;
                content = self.conditional(condition)?.to_vec();
            } else if let Some((name, value)) = definition(&content) {
                self.continued = Some((name.to_vec(), Vec::new()));
                return self.continue_definition(value);
            } else if content.starts_with(b"~SEQ") && version >= Version(2, 0, 9)
                || content.starts_with(b"~LST") && version >= Version(2, 1, 0)
            {
                return self.repeat(&content, line);
            } else if !self.substitute(&mut content, line)? {
                break;
            } else if is_multiline(&content) {
                let mut parts = content.split(|&byte| byte == b'\n');
                return parts.try_for_each(|part| self.expanded_line(part, line));
            } else {
                content = strip_comment(&content, version);
            }
        }
        let is_unknown = String::from_utf8_lossy(&content).contains(UNKNOWN);
        let config = &mut self.grammar.builder.config;
        if is_unknown && config.unknown_values.len() < MAX_PROBLEMS {
            config.unknown_values.push(line.clone());
            config.left_out.push(line.clone());
        }
        match include_operand(&content, version) {
            Some(_) if is_unknown => Ok(()),
            Some((strictness, pattern)) => self.include(strictness, pattern, line),
            None => self.grammar.line(&content, line),
        }
    }

    fn expanded_line(&mut self, content: &[u8], line: &Line) -> Result<(), Limit> {
        self.expansion.spend(content.len() + LINE_COST)?;
        self.descend()?;
        self.logical_line(content.trim_ascii().to_vec(), line)?;
        self.depth -= 1;
        Ok(())
    }

    /// What is left of a line after `@`: its rest if the condition holds, else nothing.
    fn conditional<'t>(&mut self, condition: &'t [u8]) -> Result<&'t [u8], Limit> {
        let negated = condition.starts_with(b"^") && self.version() >= Version(1, 3, 7);
        let condition = &condition[usize::from(negated)..];
        let Some(end) = condition.iter().position(|&byte| is_space(byte)) else {
            return Ok(&[]);
        };
        let id = text(&condition[..end]);
        let holds = (self.dialect.config_id.as_ref() == Some(&id)) != negated;
        let ids = &mut self.grammar.builder.config.ids;
        if let Err(at) = ids.binary_search(&id) {
            room_for_name(ids.len())?;
            ids.insert(at, id);
        }
        let rest = condition[end..].trim_ascii_start();
        Ok(if holds { rest } else { &[] })
    }

    /// Replaces defined names, and the names in their values in turn. Says whether any was.
    fn substitute(&mut self, content: &mut Vec<u8>, line: &Line) -> Result<bool, Limit> {
        let (mut from, mut changed) = (0, false);
        while let Some((range, value)) = self.definitions.next_use(content, from) {
            self.expansion
                .spend(content.len() + value.len() + LINE_COST)?;
            let multiline = is_multiline(&value);
            if !multiline && content.len() - range.len() + value.len() > MAX_LINE {
                self.report(line, ProblemKind::LongLine);
                return Ok(false);
            }
            from = range.start;
            *content = [&content[..from], &value, &content[range.end..]].concat();
            changed = true;
            // Later lines, and the body of a repetition, see the names as they will be then.
            if multiline || value.starts_with(b"~") {
                break;
            }
        }
        Ok(changed)
    }

    fn repeat(&mut self, content: &[u8], line: &Line) -> Result<(), Limit> {
        let close = content.iter().position(|&byte| byte == b')');
        let mut head = content[..close.unwrap_or(0)].to_vec();
        let repetition = if content.starts_with(b"~SEQ") {
            self.substitute(&mut head, line)?;
            Repetition::sequence(&head)
        } else {
            Repetition::list(&head)
        };
        let (Some(repetition), Some(close)) = (repetition, close) else {
            self.report(line, ProblemKind::BadRepetition);
            return Ok(());
        };
        for values in repetition.rounds {
            for (name, value) in repetition.names.iter().zip(values) {
                self.expansion.spend(name.len() + value.len() + LINE_COST)?;
                self.definitions.set(name.as_bytes(), value.as_bytes())?;
            }
            self.expanded_line(&content[close + 1..], line)?;
        }
        Ok(())
    }

    /// `strictness` is the letter after `include`, or a space.
    fn include(&mut self, strictness: u8, pattern: &[u8], line: &Line) -> Result<(), Limit> {
        let root = match pattern {
            [b'/', ..] => self.includes.absolute,
            _ => self.includes.relative,
        };
        let Some(root) = root else {
            let left_out = &mut self.grammar.builder.config.left_out;
            if left_out.len() < MAX_PROBLEMS {
                left_out.push(line.clone());
            }
            return Ok(());
        };
        let patterns = if self.version() >= Version(1, 3, 8) {
            glob::alternatives(pattern, &mut self.expansion)?
        } else {
            vec![pattern.to_vec()]
        };
        let mut matches = Matches::default();
        for pattern in patterns {
            let pattern = directory_of(&line.file).join(OsStr::from_bytes(&pattern));
            matches.add(root, &pattern, &mut self.expansion)?;
        }
        if let Some(path) = matches.denied {
            let kind = ProblemKind::Unreadable(path, io::ErrorKind::PermissionDenied);
            self.report(line, kind);
        } else if matches.paths.is_empty() {
            let wild = glob::has_wildcard(pattern);
            let strict: &[u8] = if wild { b"wa" } else { b"mwa" };
            let fatal = self.version() <= Version(1, 3, 5) || strict.contains(&strictness);
            // An empty `conf.d` is no fault, but quotes that became part of the pattern are.
            if fatal || !wild || pattern.contains(&b'"') {
                let problem = MisreadLine::new(line, ProblemKind::MissingInclude(text(pattern)));
                self.grammar.report(problem.fatal_if(fatal));
            }
        }
        for path in matches.paths {
            self.current = line.clone();
            self.included_file(root, path, strictness != b' ', line)?;
        }
        self.enter_directory_of(&line.file)
    }

    fn included_file(
        &mut self,
        root: &'a Root,
        path: PathBuf,
        strict: bool,
        line: &Line,
    ) -> Result<(), Limit> {
        let metadata = root.metadata(&path).ok();
        let Some(metadata) = metadata.filter(|file| file.is_file() && file.mode() & 0o111 == 0)
        else {
            let problem = MisreadLine::new(line, ProblemKind::SkippedFile(path));
            self.grammar.report(problem.fatal_if(strict));
            return Ok(());
        };
        let identity = (metadata.dev(), metadata.ino());
        if self.open.contains(&identity) {
            return Err(Limit::IncludeLoop);
        }
        if self.grammar.builder.config.files.len() >= MAX_FILES {
            return Err(Limit::Files);
        }
        match root.read(&path, self.bytes.0) {
            Ok(bytes) => {
                self.descend()?;
                self.open.push(identity);
                let outer = self.includes.relative.replace(root);
                self.file(&path, &bytes.into())?;
                self.includes.relative = outer;
                self.open.pop();
                self.depth -= 1;
            }
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => return Err(Limit::Bytes),
            Err(error) => self.report(line, ProblemKind::Unreadable(path, error.kind())),
        }
        Ok(())
    }

    fn enter_directory_of(&mut self, file: &Path) -> Result<(), Limit> {
        (self.definitions).set(b"_PWD", directory_of(file).as_os_str().as_bytes())
    }

    fn descend(&mut self) -> Result<(), Limit> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Limit::Depth);
        }
        Ok(())
    }

    fn report(&mut self, line: &Line, kind: ProblemKind) {
        self.grammar.report(MisreadLine::new(line, kind));
    }

    fn version(&self) -> Version {
        self.dialect.version
    }
}

fn directory_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new("/"))
}
