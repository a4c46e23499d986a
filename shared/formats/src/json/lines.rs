//! JSON Lines. Each line stands alone, so a bad one loses nothing else.

use std::io::BufRead;

use crate::input::RecordBuffer;
use crate::{Context, Emit};

pub fn read(mut input: impl BufRead, context: Context, emit: Emit) -> anyhow::Result<()> {
    let mut record = RecordBuffer::default();
    for line in 1.. {
        let end = record.read_until(&mut input, |bytes| memchr::memchr2(b'\n', b'\r', bytes))?;
        // Some DOS programs end a file with Ctrl-Z.
        if record.overflowed || !matches!(record.bytes.trim_ascii(), b"" | b"\x1a") {
            emit(super::item(line, &record, context))?;
        }
        let Some(end) = end else { break };
        input.consume(1);
        if end == b'\r' && input.fill_buf()?.starts_with(b"\n") {
            input.consume(1);
        }
    }
    Ok(())
}
