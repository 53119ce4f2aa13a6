//! Checks the rows that need no model, on several threads, and yields them in input order.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use super::error::BatchError;
use super::input::{DUPLICATE_ID_ERROR, Input, Row};
use super::lines::{Line, strip_bom};
use super::record::{Record, Recorder};
use crate::contract::AnyContract;
use crate::diagnostics::Category;
use crate::parse::Fingerprint;

/// A chunk ends with the row that reaches this size.
const CHUNK_BYTES: usize = 128 << 10;
/// Smaller inputs are not worth starting threads for.
const MIN_PARALLEL_ROW_COUNT: u64 = 1000;
const MAX_PENDING_BYTES: usize = 16 << 20;
const PENDING_CHUNKS_PER_THREAD: usize = 3;

pub(super) enum CheckedRow<'a> {
    /// An earlier run has finished the row.
    Done,
    Finished(&'a Record),
    NeedsModel {
        source: String,
        number: u64,
        line_number: u64,
    },
}

/// One row of a [`Chunk`].
struct ChunkRow {
    number: u64,
    /// The line without its bytes, which are at `span` in the chunk.
    line: Line<'static>,
    span: Range<usize>,
    is_done: bool,
    /// The fingerprint of a valid row's ID, once checked.
    id: Option<Fingerprint>,
    record: Option<Record>,
}

impl ChunkRow {
    fn parse<'a>(&self, bytes: &'a [u8]) -> Row<'a> {
        Row::from_line(self.number, Line { bytes: &bytes[self.span.clone()], ..self.line.clone() })
    }
}

#[derive(Default)]
struct Chunk {
    bytes: Vec<u8>,
    rows: Vec<ChunkRow>,
}

impl Chunk {
    fn check_rows(&mut self, contract: &AnyContract, recorder: Recorder) {
        for entry in &mut self.rows {
            let row = entry.parse(&self.bytes);
            entry.id = row.get_id_fingerprint();
            entry.record = if entry.is_done { None } else { recorder.record_without_model(contract, &row) };
        }
    }
}

struct Worker {
    requests: Sender<Chunk>,
    results: Receiver<Chunk>,
    thread: JoinHandle<()>,
}

impl Worker {
    fn spawn(contract: AnyContract, recorder: Recorder) -> std::io::Result<Self> {
        let ((requests, chunks), (checked_chunks, results)) = (channel::<Chunk>(), channel());
        let thread = std::thread::Builder::new().spawn(move || {
            _ = chunks.into_iter().try_for_each(|mut chunk| {
                chunk.check_rows(&contract, recorder);
                checked_chunks.send(chunk)
            });
        })?;
        Ok(Self { requests, results, thread })
    }
}

/// Reads an input ahead of its caller if it has workers, and otherwise one row at a time.
pub(super) struct RowChecker<'a> {
    contract: &'a AnyContract,
    recorder: Recorder,
    workers: Vec<Worker>,
    /// The worker index and the size of each chunk that is being checked, in input order.
    pending_chunks: VecDeque<(usize, usize)>,
    chunk: Chunk,
    next_row_index: usize,
    /// The error that ended the input. It is returned after the rows before it.
    read_error: Option<BatchError>,
}

impl<'a> RowChecker<'a> {
    /// Uses up to `max_thread_count` threads for the `row_count` rows.
    pub fn new(contract: &'a AnyContract, recorder: Recorder, row_count: u64, max_thread_count: usize) -> Self {
        let thread_count = std::thread::available_parallelism().map_or(1, usize::from).min(max_thread_count);
        let worker_count = if thread_count > 1 && row_count >= MIN_PARALLEL_ROW_COUNT { thread_count } else { 0 };
        Self {
            contract,
            recorder,
            workers: (0..worker_count).map_while(|_| Worker::spawn(contract.clone(), recorder).ok()).collect(),
            pending_chunks: VecDeque::new(),
            chunk: Chunk::default(),
            next_row_index: 0,
            read_error: None,
        }
    }

    /// Returns the next row of `input`. `is_done` tells whether a row number has a result already.
    pub fn check_next_row(
        &mut self,
        input: &mut Input,
        is_done: impl Fn(u64) -> bool,
    ) -> Result<Option<CheckedRow<'_>>, BatchError> {
        if self.next_row_index == self.chunk.rows.len() {
            (self.chunk, self.next_row_index) = (self.check_next_chunk(input, &is_done), 0);
        }
        let Some(entry) = self.chunk.rows.get_mut(self.next_row_index) else {
            return self.read_error.take().map_or(Ok(None), Err);
        };
        self.next_row_index += 1;
        if entry.id.is_some_and(|id| !input.register_id(id)) {
            let row = Row { error: Some(DUPLICATE_ID_ERROR.into()), ..entry.parse(&self.chunk.bytes) };
            entry.record = Some(self.recorder.record_unprocessed(&row, Category::InvalidInput, DUPLICATE_ID_ERROR));
        }
        Ok(Some(match &entry.record {
            _ if entry.is_done => CheckedRow::Done,
            Some(record) => CheckedRow::Finished(record),
            None => CheckedRow::NeedsModel {
                source: String::from_utf8_lossy(strip_bom(&self.chunk.bytes[entry.span.clone()])).into_owned(),
                number: entry.number,
                line_number: entry.line.number,
            },
        }))
    }

    /// Returns a chunk without rows at the end of the input.
    fn check_next_chunk(&mut self, input: &mut Input, is_done: &dyn Fn(u64) -> bool) -> Chunk {
        if self.workers.is_empty() {
            let mut chunk = self.read_chunk(input, is_done, 1);
            chunk.check_rows(self.contract, self.recorder);
            return chunk;
        }
        while self.pending_chunks.len() < PENDING_CHUNKS_PER_THREAD * self.workers.len()
            && self.pending_chunks.iter().map(|(_, byte_count)| byte_count).sum::<usize>() < MAX_PENDING_BYTES
            && let chunk = self.read_chunk(input, is_done, CHUNK_BYTES)
            && !chunk.rows.is_empty()
        {
            let index = self.pending_chunks.back().map_or(0, |(index, _)| (index + 1) % self.workers.len());
            self.pending_chunks.push_back((index, chunk.bytes.len()));
            _ = self.workers[index].requests.send(chunk);
        }
        let Some((index, _)) = self.pending_chunks.pop_front() else { return Chunk::default() };
        self.workers[index].results.recv().expect("a worker catches the panics of its rows")
    }

    fn read_chunk(&mut self, input: &mut Input, is_done: &dyn Fn(u64) -> bool, min_bytes: usize) -> Chunk {
        // The buffers of the finished chunk are reused.
        let Chunk { mut bytes, mut rows } = std::mem::take(&mut self.chunk);
        bytes.clear();
        rows.clear();
        while bytes.len() < min_bytes && self.read_error.is_none() {
            match input.read_line() {
                Ok(Some((number, line))) => {
                    let span = bytes.len()..bytes.len() + line.bytes.len();
                    bytes.extend_from_slice(line.bytes);
                    let Line { number: line_number, is_too_long, has_newline, error, .. } = line;
                    let line = Line { number: line_number, bytes: &[], is_too_long, has_newline, error };
                    rows.push(ChunkRow { number, line, span, is_done: is_done(number), id: None, record: None });
                }
                Ok(None) => break,
                Err(error) => self.read_error = Some(error),
            }
        }
        Chunk { bytes, rows }
    }
}

impl Drop for RowChecker<'_> {
    /// Waits for the workers, so that no check runs after the batch has returned.
    fn drop(&mut self) {
        let threads: Vec<_> = self.workers.drain(..).map(|worker| worker.thread).collect();
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}
