//! Reads server-sent events, the form in which an answer is streamed, from chunks of bytes.
//!
//! Push each chunk into a [`Decoder`] as it arrives, and take out the events that are whole. Unlike
//! the crates for this, it bounds an event's size, and keeps the comments that hold a connection
//! open.
//!
//! ```
//! # use ack_tower::proto::a2a::sse::Decoder;
//! let mut decoder = Decoder::new(1024);
//! decoder.push(b"data: hel");
//! assert!(decoder.next()?.is_none());
//! decoder.push(b"lo\r\n\r\n");
//! assert_eq!(decoder.next()?.unwrap().data(), Some(&b"hello"[..]));
//! # Ok::<(), ack_tower::BoxError>(())
//! ```

use bytes::{Buf, Bytes, BytesMut};

/// One event, or one block of comments.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Event {
    /// The lines that are not data, each with its line end.
    other_lines: Vec<u8>,
    pub(crate) data: Option<Vec<u8>>,
}

impl Event {
    pub(crate) fn with_data(data: Vec<u8>) -> Self {
        Self { other_lines: Vec::new(), data: Some(data) }
    }

    /// Its lines of data, joined. A block of comments has none.
    pub fn data(&self) -> Option<&[u8]> {
        self.data.as_deref()
    }

    /// The event as it goes on the wire, with the empty line that ends it.
    pub fn into_bytes(self) -> Bytes {
        let mut out = self.other_lines;
        for line in self.data.iter().flat_map(|data| data.split(|byte| *byte == b'\n')) {
            out.extend([&b"data: "[..], line, b"\n"].concat());
        }
        out.push(b'\n');
        out.into()
    }

    fn add_line(&mut self, line: &[u8]) {
        let value = match line.strip_prefix(b"data") {
            Some([b':', b' ', value @ ..] | [b':', value @ ..] | value @ []) => value,
            _ => return self.other_lines.extend(line.iter().chain(b"\n")),
        };
        match &mut self.data {
            Some(data) => data.extend(b"\n".iter().chain(value)),
            None => self.data = Some(value.to_vec()),
        }
    }
}

/// An event grew past the limit.
#[derive(Debug, thiserror::Error)]
#[error("a streamed event is over the limit of {0} bytes")]
pub struct EventTooLarge(usize);

/// Finds events in chunks of any size, with any line ends.
#[derive(Debug)]
pub struct Decoder {
    buffer: BytesMut,
    /// How much of the buffer is known to hold no line end.
    searched: usize,
    after_cr: bool,
    event: Event,
    size: usize,
    limit: usize,
}

impl Decoder {
    /// Takes events of up to `limit` bytes.
    pub fn new(limit: usize) -> Self {
        let (buffer, event) = Default::default();
        Self { buffer, searched: 0, after_cr: false, event, size: 0, limit }
    }

    /// Adds the next piece of the stream.
    pub fn push(&mut self, chunk: &[u8]) {
        self.buffer.extend_from_slice(chunk);
    }

    /// What has been pushed and is in no whole event yet, so that the stream can go on after it.
    pub(crate) fn into_rest(self) -> Bytes {
        let mut rest = Vec::from(self.event.into_bytes());
        rest.pop();
        // The next byte may be the second half of this line's end.
        if let Some(end) = rest.last_mut().filter(|_| self.after_cr) {
            *end = b'\r';
        }
        rest.extend_from_slice(&self.buffer);
        rest.into()
    }

    /// The next whole event in what has been pushed.
    #[allow(clippy::should_implement_trait, reason = "`None` is not the end")]
    pub fn next(&mut self) -> Result<Option<Event>, EventTooLarge> {
        loop {
            if !self.buffer.is_empty()
                && std::mem::take(&mut self.after_cr)
                && self.buffer[0] == b'\n'
            {
                self.buffer.advance(1);
            }
            let end = self.buffer[self.searched..].iter().position(|b| matches!(b, b'\r' | b'\n'));
            self.searched = end.map_or(self.buffer.len(), |end| self.searched + end);
            if self.size + self.searched > self.limit {
                return Err(EventTooLarge(self.limit));
            }
            if end.is_none() {
                return Ok(None);
            }
            let line = self.buffer.split_to(std::mem::take(&mut self.searched));
            self.after_cr = self.buffer.get_u8() == b'\r';
            if !line.is_empty() {
                self.size += line.len() + 1;
                self.event.add_line(&line);
            } else if std::mem::take(&mut self.size) > 0 {
                return Ok(Some(std::mem::take(&mut self.event)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_ends_and_chunk_sizes_do_not_matter() {
        for end in ["\n", "\r\n", "\r"] {
            let text =
                ": ping\n\nid: 1\ndata: {\ndata:}\n\n\ndata: 2\n\ndata: cut".replace('\n', end);
            for size in 1..=text.len() {
                let (mut decoder, mut out) = (Decoder::new(64), Vec::new());
                for chunk in text.as_bytes().chunks(size) {
                    decoder.push(chunk);
                    while let Some(event) = decoder.next().unwrap() {
                        out.extend(event.into_bytes());
                    }
                }
                assert_eq!(out, b": ping\n\nid: 1\ndata: {\ndata: }\n\ndata: 2\n\n");
            }
        }
    }

    #[test]
    fn an_event_past_the_limit_is_refused_before_it_ends() {
        for text in ["data: 0123456789abc", "data: 012\ndata: 345\n"] {
            let mut decoder = Decoder::new(16);
            decoder.push(text.as_bytes());
            assert!(decoder.next().is_err());
        }
    }
}
