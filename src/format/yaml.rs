//! YAML, and therefore JSON, as a tree of strings that remembers line numbers.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

/// The deepest nesting that is read, aliases included.
pub(crate) const MAX_DEPTH: usize = 64;
/// The most values that are read from one file, counting an alias as all that it stands for.
/// The same limit holds for its marks of punctuation.
pub(crate) const MAX_VALUES: usize = 50_000;

/// One value and where it starts.
#[derive(Debug, Clone)]
pub struct Node {
    /// The line, counted from 1.
    pub(crate) line: usize,
    value: Rc<Value>,
    depth: usize,
    values: usize,
}

#[derive(Debug)]
enum Value {
    Null,
    Scalar(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

/// Why a text is not YAML. It never quotes the text, which may hold keys.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    /// The line, counted from 1.
    pub(crate) line: usize,
    /// What the parser expected there.
    pub(crate) problem: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.problem)
    }
}

impl Node {
    fn new(line: usize, value: Value) -> Self {
        Self {
            line,
            value: Rc::new(value),
            depth: 0,
            values: 1,
        }
    }

    /// The value of `key` in a map, following `<<` merges. The last duplicate wins; null is absent.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let named = |name: &str| {
            let mut entries = self.entries().iter();
            let (_, value) = entries.rfind(|(key, _)| key.as_str() == Some(name))?;
            Some(value)
        };
        if let Some(node) = named(key) {
            return (!node.is_null()).then_some(node);
        }
        let merged = named("<<")?;
        merged
            .get(key)
            .or_else(|| merged.items().iter().find_map(|map| map.get(key)))
    }

    /// The text of the scalar under `key`.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    /// The text of a scalar, whatever type it would resolve to.
    pub fn as_str(&self) -> Option<&str> {
        match &*self.value {
            Value::Scalar(text) => Some(text),
            _ => None,
        }
    }

    /// A list's items; empty for anything else.
    pub fn items(&self) -> &[Node] {
        match &*self.value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// A map's keys and values in order; empty for anything else.
    pub(crate) fn entries(&self) -> &[(Node, Node)] {
        match &*self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    fn is_null(&self) -> bool {
        matches!(*self.value, Value::Null)
    }
}

/// Reads the first document that is not empty. An empty text gives a null node.
pub fn parse(text: &str) -> Result<Node, Error> {
    // The scanner may queue a whole flow collection before its first event, so count ahead of it.
    let is_mark = |(_, byte): &(usize, u8)| b",[]{}:?\"'&*!#%".contains(byte);
    if let Some((at, _)) = text.bytes().enumerate().filter(is_mark).nth(MAX_VALUES) {
        return Err(Error {
            line: 1 + text[..at].matches('\n').count(),
            problem: format!("more than {MAX_VALUES} marks of punctuation"),
        });
    }
    let mut parser = Parser::new_from_str(text);
    let mut open: Vec<Collection> = Vec::new();
    let mut anchors: BTreeMap<usize, Node> = BTreeMap::new();
    let mut values = 0;
    loop {
        let (event, mark) = parser.next_token().map_err(|error| Error {
            line: error.marker().line(),
            problem: error.info().to_owned(),
        })?;
        let line = mark.line();
        let fail = |problem: String| Error { line, problem };
        let (node, anchor) = match event {
            Event::StreamEnd => return Ok(Node::new(line, Value::Null)),
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                if open.len() >= MAX_DEPTH {
                    return Err(fail(too_deep()));
                }
                open.push(Collection {
                    line,
                    anchor,
                    children: Vec::new(),
                });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => match open.pop() {
                Some(collection) => collection.close(event == Event::MappingEnd),
                None => continue,
            },
            Event::Scalar(text, style, anchor, _) => (Node::new(line, scalar(text, style)), anchor),
            Event::Alias(anchor) => {
                let node = anchors.get(&anchor).cloned();
                let node = node.ok_or_else(|| fail("an alias refers to itself".into()))?;
                values += node.values;
                (node, 0)
            }
            _ => continue,
        };
        values += 1;
        if values > MAX_VALUES {
            return Err(fail(format!("more than {MAX_VALUES} values")));
        }
        if node.depth > MAX_DEPTH {
            return Err(fail(too_deep()));
        }
        if anchor > 0 {
            anchors.insert(anchor, node.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if node.is_null() => {}
            None => return Ok(node),
        }
    }
}

struct Collection {
    line: usize,
    anchor: usize,
    children: Vec<Node>,
}

impl Collection {
    fn close(self, is_map: bool) -> (Node, usize) {
        let children = self.children;
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        let values = 1 + children.iter().map(|child| child.values).sum::<usize>();
        let value = if is_map {
            let entry = |pair: &[Node]| (pair[0].clone(), pair[1].clone());
            Value::Map(children.chunks_exact(2).map(entry).collect())
        } else {
            Value::List(children)
        };
        let mut node = Node::new(self.line, value);
        (node.depth, node.values) = (depth, values);
        (node, self.anchor)
    }
}

fn too_deep() -> String {
    format!("nested more than {MAX_DEPTH} deep")
}

fn scalar(text: String, style: TScalarStyle) -> Value {
    match (style, text.as_str()) {
        (TScalarStyle::Plain, "" | "~" | "null" | "Null" | "NULL") => Value::Null,
        _ => Value::Scalar(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_lines() {
        let root = parse("# note\nspec:\n  command:\n  - etcd\n  - --name=a\n").unwrap();
        let items = root.get("spec").unwrap().get("command").unwrap().items();
        assert_eq!((items[1].as_str(), items[1].line), (Some("--name=a"), 5));
    }

    #[test]
    fn json_indented_with_tabs_is_read() {
        let root = parse("{\n\t\"a\":\t{\n\t\t\"b\":\"c\\/d\",\"n\":null\n\t}\n}").unwrap();
        assert_eq!(root.get("a").unwrap().text("b"), Some("c/d"));
        assert!(root.get("a").unwrap().get("n").is_none());
    }

    #[test]
    fn aliases_and_merges_resolve() {
        let root = parse("base: &b {x: 1, y: 2}\nuse: {<<: *b, y: 3}\n").unwrap();
        let merged = root.get("use").unwrap();
        assert_eq!((merged.text("x"), merged.text("y")), (Some("1"), Some("3")));
    }

    #[test]
    fn alias_bombs_and_deep_nesting_are_refused() {
        let mut bomb = String::from("a0: &a0 [x, x]\n");
        for n in 1..40 {
            bomb += &format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1);
        }
        assert_eq!(parse(&bomb).unwrap_err().problem, "more than 50000 values");
        let flat = format!("\n{{a: [{}]}}", "0,".repeat(MAX_VALUES));
        assert_eq!(
            parse(&flat).unwrap_err().to_string(),
            "line 2: more than 50000 marks of punctuation"
        );
        assert_eq!(
            parse(&"- ".repeat(500)).unwrap_err().problem,
            "nested more than 64 deep"
        );
    }
}
