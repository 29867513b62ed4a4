//! Writes Chrome's trace format: a JSON array of events, whose times are in microseconds.

use std::fmt::{self, Display, Write as _};
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::Duration;

use super::report;
use crate::backend::Shape;

/// The process that holds the host's threads. Each context is shown as another.
pub(super) const HOST: u64 = 0;
const END: &str = "\n]\n";
const BUFFER_BYTES: usize = 64 << 10;

/// The track that an event is on, and the queue that it is about.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub process: u64,
    pub thread: u64,
    pub queue: u64,
}

/// The size of a piece of work.
#[derive(Clone, Copy)]
pub(super) enum Details {
    Kernel(Shape),
    Bytes(usize),
    None,
}

/// After each write, a regular file is whole JSON, so it does not matter how the process ends.
pub(super) struct Trace {
    path: PathBuf,
    /// `None` after a failure, and after the end.
    file: Option<File>,
    /// For a regular file, the offset of its [`END`].
    end_at: Option<u64>,
    buffer: String,
}

impl Trace {
    pub fn create(path: PathBuf) -> Self {
        let file = (File::create(&path))
            .inspect_err(|cause| report(format_args!("cannot create {}: {cause}", path.display())))
            .ok();
        let is_regular = |file: &&File| file.metadata().is_ok_and(|metadata| metadata.is_file());
        let mut trace = Self {
            end_at: file.as_ref().filter(is_regular).map(|_| 0),
            buffer: format!(
                "[\n{{\"ph\":\"M\",\"pid\":{HOST},\"name\":\"process_name\",\"args\":{{\"name\":\"host\"}}}}"
            ),
            path,
            file,
        };
        trace.flush();
        trace
    }

    fn add(&mut self, phase: char, process: u64, rest: fmt::Arguments<'_>) {
        _ = write!(
            self.buffer,
            ",\n{{\"ph\":\"{phase}\",\"pid\":{process},{rest}}}"
        );
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    fn add_at(&mut self, phase: char, place: Place, time: Duration, rest: fmt::Arguments<'_>) {
        let (thread, time) = (place.thread, Micros(time));
        self.add(
            phase,
            place.process,
            format_args!(r#""tid":{thread},"ts":{time},{rest}"#),
        );
    }

    pub fn name_process(&mut self, process: u64, name: &str) {
        let name = Text(name);
        self.add(
            'M',
            process,
            format_args!(r#""name":"process_name","args":{{"name":{name}}}"#),
        );
    }

    pub fn name_thread(&mut self, place: Place, name: &str) {
        let (thread, name) = (place.thread, Text(name));
        self.add(
            'M',
            place.process,
            format_args!(r#""tid":{thread},"name":"thread_name","args":{{"name":{name}}}"#),
        );
    }

    /// Work with no `duration` has failed, or was not seen to end.
    pub fn work(
        &mut self,
        place: Place,
        start: Duration,
        duration: Option<Duration>,
        name: &str,
        details: Details,
    ) {
        let category = match (duration, details) {
            (None, _) => "unfinished",
            (_, Details::Kernel(_)) => "kernel",
            (_, Details::Bytes(_)) => "memory",
            (_, Details::None) => "other",
        };
        let (name, duration) = (Text(name), Micros(duration.unwrap_or_default()));
        self.add_at(
            'X',
            place,
            start,
            format_args!(
                r#""dur":{duration},"cat":"{category}","name":{name},"args":{{{details}}}"#
            ),
        );
    }

    /// Perfetto would nest a pair of begin and end events inside the step that starts with it.
    pub fn replay(&mut self, place: Place, start: Duration, end: Duration) {
        let duration = Micros(end.saturating_sub(start));
        self.add_at(
            'X',
            place,
            start,
            format_args!(r#""dur":{duration},"cat":"graph","name":"graph replay""#),
        );
    }

    /// One end of an arrow, at the work that starts at `time`.
    pub fn arrow(&mut self, place: Place, time: Duration, id: u64, begins: bool) {
        let phase = if begins { 's' } else { 'f' };
        self.add_at(
            phase,
            place,
            time,
            format_args!(r#""cat":"order","name":"wait","id":{id},"bp":"e""#),
        );
    }

    pub fn wait(&mut self, place: Place, start: Duration, duration: Duration) {
        let (duration, queue) = (Micros(duration), place.queue);
        self.add_at(
            'X',
            place,
            start,
            format_args!(r#""dur":{duration},"cat":"wait","name":"wait for queue {queue}""#),
        );
    }

    pub fn pool(&mut self, process: u64, time: Duration, [used, idle]: [usize; 2]) {
        let time = Micros(time);
        self.add(
            'C',
            process,
            format_args!(
                r#""ts":{time},"name":"pool","args":{{"used bytes":{used},"idle bytes":{idle}}}"#
            ),
        );
    }

    pub fn flush(&mut self) {
        if !self.buffer.is_empty()
            && let Err(cause) = self.write()
        {
            report(format_args!(
                "cannot write {}: {cause}",
                self.path.display()
            ));
            if let (Some(mut file), Some(end_at @ 1..)) = (self.file.take(), self.end_at) {
                _ = (file.set_len(end_at))
                    .and_then(|()| file.seek(SeekFrom::Start(end_at)))
                    .and_then(|_| file.write_all(END.as_bytes()));
            }
        }
        self.buffer.clear();
    }

    fn write(&mut self) -> io::Result<()> {
        let Some(file) = &mut self.file else {
            return Ok(());
        };
        let len = self.buffer.len() as u64;
        if let Some(end_at) = self.end_at {
            file.seek(SeekFrom::Start(end_at))?;
            self.buffer.push_str(END);
        }
        file.write_all(self.buffer.as_bytes())?;
        self.end_at = self.end_at.map(|end_at| end_at + len);
        Ok(())
    }

    pub fn end(&mut self) {
        if self.end_at.is_none() {
            self.buffer.push_str(END);
        }
        self.flush();
        self.file = None;
    }
}

impl Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Kernel(Shape {
                groups,
                group_size,
                shared_bytes,
            }) => write!(
                f,
                r#""groups":{groups:?},"group size":{group_size:?},"shared bytes":{shared_bytes}"#
            ),
            Self::Bytes(bytes) => write!(f, r#""bytes":{bytes}"#),
            Self::None => Ok(()),
        }
    }
}

struct Micros(Duration);

impl Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}.{:03}",
            self.0.as_micros(),
            self.0.subsec_nanos() % 1000
        )
    }
}

/// A JSON string.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        self.0.chars().try_for_each(|character| match character {
            '"' | '\\' => write!(f, "\\{character}"),
            // Some viewers paste a trace into a page's script.
            '\0'..' ' | '<' | '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' => {
                write!(f, "\\u{:04x}", u32::from(character))
            }
            _ => f.write_char(character),
        })?;
        f.write_char('"')
    }
}
