//! Standard error: progress, warnings and errors. Users' text cannot steer the terminal.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};

use crate::app::{Amount, Listener};
use crate::error::Error;
use crate::print::plain;

/// Its progress bar shows only on a terminal.
#[derive(Default)]
pub struct Terminal {
    bar: Mutex<Option<ProgressBar>>,
}

impl Terminal {
    fn bar(&self) -> std::sync::MutexGuard<'_, Option<ProgressBar>> {
        self.bar.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn clear(&self) {
        self.bar().take().iter().for_each(ProgressBar::finish_and_clear);
    }

    /// Standard output, for work that is still going on. Writing to it takes the bar away.
    pub fn stdout(&self) -> impl Write + Send {
        struct Out<'a>(&'a Terminal);
        impl Write for Out<'_> {
            fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
                self.0.clear();
                std::io::stdout().write(bytes)
            }

            fn flush(&mut self) -> std::io::Result<()> {
                std::io::stdout().flush()
            }
        }
        Out(self)
    }

    /// A line that is no part of the result. If standard error is closed, nobody is there to tell.
    pub fn say(&self, line: &str) {
        self.clear();
        let _ = writeln!(std::io::stderr(), "{}", plain(line));
    }

    pub fn report(&self, error: &Error) {
        for (index, problem) in error.problems.iter().enumerate() {
            self.say(&format!("error: {problem}"));
            problem.quote.iter().for_each(|quote| self.say(&format!("    | {quote}")));
            // A run of problems with one remedy gives it once.
            if error.problems.get(index + 1).is_none_or(|next| next.remedy != problem.remedy) {
                self.say(&format!("  help: {}", problem.remedy));
            }
        }
        error.outcome.iter().for_each(|outcome| self.say(outcome));
    }
}

impl Listener for Terminal {
    fn begin(&self, task: &str, total: Amount) {
        self.clear();
        let (total, template) = match total {
            Amount::Bytes(0) => (0, "{msg} {bytes}"),
            Amount::Bytes(bytes) => (bytes, "{msg} [{bar:30}] {bytes} of {total_bytes}"),
            Amount::Days(days) => (days, "{msg} [{bar:30}] {pos} of {len} days"),
        };
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        *self.bar() = Some(
            ProgressBar::new(total)
                .with_style(style.progress_chars("=> "))
                .with_message(task.to_owned()),
        );
    }

    fn advance(&self, done: u64) {
        self.bar().iter().for_each(|bar| bar.inc(done));
    }

    fn warn(&self, warning: &str) {
        self.say(&format!("warning: {warning}"));
    }
}
