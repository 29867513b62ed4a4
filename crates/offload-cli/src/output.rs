//! Standard output.

use std::io::{self, ErrorKind, Write};

/// Standard output that goes on when its reader leaves, as `head` does, so that the exit code still
/// tells how the command ended.
pub struct Stdout;

impl Stdout {
    pub fn write_json(&mut self, value: &serde_json::Value) -> io::Result<()> {
        self.write_all(format!("{value:#}\n").as_bytes())
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        settle(io::stdout().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        settle(io::stdout().flush())
    }
}

fn settle(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| match error.kind() {
        ErrorKind::BrokenPipe => Ok(()),
        kind => Err(io::Error::new(
            kind,
            format!("cannot write the output: {error}"),
        )),
    })
}
