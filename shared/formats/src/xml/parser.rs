//! Parses XML as a stream, in bounded memory. It notes damage and reads on, so that one bad record does not lose the
//! others.

use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

use anyhow::{Context, anyhow, bail, ensure};
use encoding_rs::Encoding;
use fonds_model::limits::RECORD_BYTES;
use fonds_model::native::Fault;
use quick_xml::events::{BytesStart, Event};
use regex::bytes::Regex;

use super::entities::Entities;
use super::{Element, Node};
use crate::input::{Buffered, Input, LineCounter, RecordBuffer};

const DEPTH: usize = 256;
/// The memory that one tree may take.
const TREE_BYTES: usize = 8 * RECORD_BYTES;
const NOT_UTF8: &str = "not valid UTF-8; save the file as UTF-8, or name its encoding in the XML declaration";

/// One step through a document. A `Start` has its element's attributes, but not yet its children.
pub enum Token {
    Start(Element),
    Text(String),
    End,
}

/// A pull parser that gives an `End` for every `Start`, even where the file's tags do not match.
pub struct Parser<'a> {
    reader: quick_xml::Reader<LimitedInput<'a>>,
    markup: Vec<u8>,
    text: RecordBuffer,
    entities: Entities<'a>,
    /// The names of the open elements, outermost first.
    open: Vec<String>,
    /// How many `End` tokens to give before reading more.
    ends_due: usize,
    /// An element to start after those, and whether all its attributes could be read.
    start_due: Option<(Element, bool)>,
    peeked: Option<Option<Element>>,
    damage: Option<Fault>,
}

impl<'a> Parser<'a> {
    pub fn new(input: Input<'a>) -> anyhow::Result<Self> {
        let encoding = declared_encoding(&input.head)?;
        let entities = Entities::new(input.budget);
        let input =
            LimitedInput { input: input.decoded(encoding)?.buffered(), lines: LineCounter::new(), allowance: 0 };
        let mut reader = quick_xml::Reader::from_reader(input);
        reader.config_mut().check_end_names = false;
        reader.config_mut().allow_unmatched_ends = true;
        Ok(Self {
            reader,
            markup: Vec::new(),
            text: RecordBuffer::default(),
            entities,
            open: Vec::new(),
            ends_due: 0,
            start_due: None,
            peeked: None,
            damage: None,
        })
    }

    pub fn line(&self) -> u64 {
        self.reader.get_ref().lines.line
    }

    /// Returns the first damage that was noted since the last call.
    pub fn take_damage(&mut self) -> Option<Fault> {
        self.damage.take()
    }

    pub fn note_damage(&mut self, line: u64, cause: &str) {
        self.damage.get_or_insert_with(|| Fault::new(format!("line {line}: {cause}")));
    }

    /// The next child's start, or `None` once the current element has ended.
    pub fn child(&mut self) -> anyhow::Result<Option<Element>> {
        loop {
            match self.token()? {
                Token::Start(element) => return Ok(Some(element)),
                Token::End => return Ok(None),
                Token::Text(_) => {}
            }
        }
    }

    pub fn peek_child(&mut self) -> anyhow::Result<Option<&Element>> {
        let child = self.child()?;
        Ok(self.peeked.insert(child).as_ref())
    }

    /// Starts the next child that has one of `names`, skipping any others. `None` once the current element has ended.
    pub fn child_named(&mut self, names: &[&str]) -> anyhow::Result<Option<Element>> {
        while let Some(child) = self.child()? {
            if names.contains(&child.name.as_str()) {
                return Ok(Some(child));
            }
            self.skip()?;
        }
        Ok(None)
    }

    /// Skips the rest of the current element.
    pub fn skip(&mut self) -> anyhow::Result<()> {
        self.child_named(&[]).map(drop)
    }

    /// Reads the rest of the current element into `element`.
    pub fn content(&mut self, element: Element) -> anyhow::Result<Element> {
        self.fill(element, &mut 0)
    }

    fn fill(&mut self, mut element: Element, bytes: &mut usize) -> anyhow::Result<Element> {
        loop {
            let node = match self.token()? {
                Token::End => return Ok(element),
                Token::Text(text) => {
                    *bytes += text.len();
                    Node::Text(text)
                }
                Token::Start(child) => {
                    let attributes = child.attributes.iter().map(|(key, value)| 64 + key.len() + value.len());
                    *bytes += child.name.len() + attributes.sum::<usize>();
                    Node::Element(self.fill(child, bytes)?)
                }
            };
            *bytes += size_of::<Node>();
            if *bytes > TREE_BYTES {
                self.damage.get_or_insert_with(Fault::too_large);
            } else {
                element.children.push(node);
            }
        }
    }

    /// Reads the next token. The end of the file counts as the end of an element around the root.
    pub fn token(&mut self) -> anyhow::Result<Token> {
        if let Some(child) = self.peeked.take() {
            return Ok(child.map_or(Token::End, Token::Start));
        }
        loop {
            if self.ends_due > 0 {
                self.ends_due -= 1;
                self.open.pop();
                return Ok(Token::End);
            }
            if let Some(element) = self.start_due.take() {
                return Ok(self.start(element));
            }
            if let Some(text) = self.read_text()? {
                return Ok(Token::Text(text));
            }
            if let Some(token) = self.read_markup()? {
                return Ok(token);
            }
        }
    }

    /// Reads the text up to the next tag. This is not left to `quick_xml`, which would buffer text of any length.
    fn read_text(&mut self) -> anyhow::Result<Option<String>> {
        let line = self.line();
        let input = self.reader.get_mut();
        input.allowance = usize::MAX;
        self.text.read_until(input, |bytes| memchr::memchr(b'<', bytes))?;
        if self.text.overflowed {
            self.damage.get_or_insert_with(Fault::too_large);
            return Ok(None);
        }
        match str::from_utf8(&self.text.bytes) {
            Ok("") => {}
            Ok(text) => return Ok(Some(self.entities.expand(text, line)?.into_owned())),
            Err(_) => self.note_damage(line, NOT_UTF8),
        }
        Ok(None)
    }

    fn read_markup(&mut self) -> anyhow::Result<Option<Token>> {
        let line = self.line();
        ensure!(self.open.len() <= DEPTH, "line {line}: elements are nested over {DEPTH} deep; close the tags there");
        self.reader.get_mut().allowance = RECORD_BYTES;
        self.markup.clear();
        match self.reader.read_event_into(&mut self.markup) {
            Ok(Event::Start(tag)) => {
                let element = element(&tag, line, &mut self.entities)?;
                return Ok(self.opened(element));
            }
            Ok(Event::Empty(tag)) => {
                let element = element(&tag, line, &mut self.entities)?;
                self.ends_due = 1;
                return Ok(Some(self.start(element)));
            }
            Ok(Event::End(tag)) => {
                let name = tag.local_name().into_inner().to_ascii_lowercase();
                let unclosed = self.open.iter().rev().position(|open| *open == name);
                self.ends_due = unclosed.map_or(0, |unclosed| unclosed + 1);
                if self.ends_due != 1 {
                    let open = self.open.last().map_or("nothing".to_owned(), |name| format!("<{name:.40}>"));
                    self.note_damage(line, &format!("</{name:.40}> comes where {open} is open; mend the tags"));
                }
            }
            Ok(Event::CData(text)) => return Ok(Some(Token::Text(text.into_inner().into_owned()))),
            Ok(Event::DocType(doctype)) => self.entities.declare(&doctype.into_inner(), line)?,
            Ok(Event::Eof) => {
                let Some(name) = self.open.last() else { return Ok(Some(Token::End)) };
                bail!("line {line}: the file ends inside <{name:.40}>; it is cut short, so copy it again")
            }
            Ok(_) => {}
            Err(quick_xml::Error::Encoding(_)) => bail!("line {line}: {NOT_UTF8}"),
            Err(quick_xml::Error::Io(error)) => return Err(anyhow!(error).context(format!("line {line}"))),
            Err(error) => bail!("line {line}: not well-formed XML ({error}); mend it there, or export it again"),
        }
        Ok(None)
    }

    fn opened(&mut self, (element, is_sound): (Element, bool)) -> Option<Token> {
        // MARC records do not nest, so one that starts inside another means that the earlier one was left open.
        let unclosed = || self.open.iter().rev().position(|name| name == "record");
        let is_in_marc = |above: &usize| {
            let (outer, inner) = self.open.split_at(self.open.len() - above);
            let parent = outer.iter().rev().nth(1);
            parent.is_some_and(|name| name == "collection") && inner.iter().all(|name| name.ends_with("field"))
        };
        let Some(above) = (element.name == "record").then(unclosed).flatten().filter(is_in_marc) else {
            return Some(self.start((element, is_sound)));
        };
        self.note_damage(element.line, "a record starts before the last has ended; mend the tags");
        (self.ends_due, self.start_due) = (above + 1, Some((element, is_sound)));
        None
    }

    fn start(&mut self, (element, is_sound): (Element, bool)) -> Token {
        if !is_sound {
            let cause = format!("the attributes of <{:.40}> are malformed; mend them", element.name);
            self.note_damage(element.line, &cause);
        }
        self.open.push(element.name.clone());
        Token::Start(element)
    }
}

/// The element that a tag starts, and whether all of its attributes could be read.
fn element(tag: &BytesStart, line: u64, entities: &mut Entities) -> anyhow::Result<(Element, bool)> {
    let mut element = Element { name: tag.local_name().into_inner().to_ascii_lowercase(), line, ..Element::default() };
    let mut bytes = 0;
    for attribute in tag.attributes().with_checks(false) {
        let Some(attribute) = attribute.ok().filter(|_| bytes < RECORD_BYTES) else { return Ok((element, false)) };
        let value = entities.expand(&attribute.value, line)?.into_owned();
        bytes += 64 + value.len();
        element.attributes.push((attribute.key.local_name().into_inner().to_ascii_lowercase(), value));
    }
    Ok((element, true))
}

fn declared_encoding(head: &[u8]) -> anyhow::Result<Option<&'static Encoding>> {
    static DECLARATION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?-u)^\s*<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)"#).expect("valid"));
    let Some(found) = DECLARATION.captures(head) else { return Ok(None) };
    let unknown = || format!("line 1: the encoding {} is unknown; save the file as UTF-8", found[1].escape_ascii());
    let encoding = Encoding::for_label_no_replacement(&found[1]).with_context(unknown)?;
    // A file that really was UTF-16 could not have matched.
    Ok(Some(encoding.output_encoding()))
}

/// The parser's input. It counts lines, and fails once `quick_xml` has read `allowance` bytes of one piece of markup.
struct LimitedInput<'a> {
    input: Buffered<'a>,
    lines: LineCounter,
    allowance: usize,
}

impl Read for LimitedInput<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.fill_buf()?.read(buffer)?;
        self.consume(read);
        Ok(read)
    }
}

impl BufRead for LimitedInput<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.allowance == 0 {
            let cause = format!("a tag, comment or CDATA section is over {} MiB; close it", RECORD_BYTES >> 20);
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
        self.input.fill_buf()
    }

    fn consume(&mut self, bytes: usize) {
        self.lines.pass(&self.input.buffer()[..bytes]);
        self.allowance = self.allowance.saturating_sub(bytes);
        self.input.consume(bytes);
    }
}
