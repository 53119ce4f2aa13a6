//! Detects the unbalanced quotes that the `csv` crate accepts, and that would merge rows.

use std::io::{self, Read};

#[derive(Clone, Copy, PartialEq)]
enum State {
    CellStart,
    Unquoted,
    Quoted,
    /// After a quote that closes the cell, unless another follows.
    Closed,
}

/// Passes the bytes of a table through, and fails at a quoted cell that does not end in a quote.
pub(super) struct QuoteValidator<R> {
    source: R,
    delimiter: u8,
    state: State,
    line_number: u64,
    opening_line_number: u64,
}

impl<R> QuoteValidator<R> {
    pub fn new(source: R, delimiter: u8) -> Self {
        Self { source, delimiter, state: State::CellStart, line_number: 1, opening_line_number: 1 }
    }

    fn make_error(&self, problem: &str) -> io::Error {
        io::Error::other(format!("the quote that opens a cell at line {} {problem}", self.opening_line_number))
    }
}

impl<R: Read> Read for QuoteValidator<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.source.read(buffer)?;
        if byte_count == 0 && self.state == State::Quoted {
            return Err(self.make_error("is never closed"));
        }
        for &byte in &buffer[..byte_count] {
            self.line_number += u64::from(byte == b'\n');
            self.state = match (self.state, byte) {
                (State::Quoted, b'"') => State::Closed,
                (State::Quoted, _) | (State::Closed, b'"') => State::Quoted,
                (_, b'\r' | b'\n') => State::CellStart,
                _ if byte == self.delimiter => State::CellStart,
                (State::CellStart, b'"') => {
                    self.opening_line_number = self.line_number;
                    State::Quoted
                }
                (State::Closed, b' ') => State::Closed,
                (State::Closed, _) => {
                    return Err(self.make_error(
                        "is closed before the cell ends; quote the whole cell, and double each quote in it",
                    ));
                }
                _ => State::Unquoted,
            };
        }
        Ok(byte_count)
    }
}
