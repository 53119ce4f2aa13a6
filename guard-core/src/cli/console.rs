//! Writes to standard output and standard error, ignoring broken pipes.

use std::fmt::Display;
use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressStyle};

use crate::batch::Summary;

/// `Ok(true)` if everything passed, `Ok(false)` after a rejection, or the error that aborted the command.
pub(super) type CommandResult = Result<bool, Box<dyn std::error::Error>>;

pub(super) fn print_stdout(result: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{result}")
        .or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// Writes a line to standard error, and strips ANSI colours unless it is a terminal.
pub(super) fn print_stderr(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

/// Returns a progress bar that is drawn only on a terminal, and its update callback.
pub(super) fn create_progress_bar() -> (ProgressBar, impl Fn(Summary) + Send + Sync + 'static) {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} rows, {msg} pass, {eta} left")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(0).with_style(style);
    let (bar_handle, is_hidden) = (bar.clone(), bar.is_hidden());
    let update = move |summary: Summary| {
        if is_hidden {
            return;
        }
        let done = summary.passed + summary.failed;
        bar_handle.set_length(summary.rows);
        bar_handle.set_position(done);
        bar_handle.set_message(format!("{:.1}%", summary.passed as f64 * 100.0 / done.max(1) as f64));
        if done == summary.resumed {
            bar_handle.reset_eta();
        }
    };
    (bar, update)
}
