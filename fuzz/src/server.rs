//! A loopback server that gives one response to every request.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Server {
    pub url: String,
    response: Arc<Mutex<Vec<u8>>>,
}

impl Server {
    pub fn start() -> io::Result<Self> {
        let (listener, response) = (TcpListener::bind("127.0.0.1:0")?, Arc::default());
        let server = Self { url: format!("http://{}", listener.local_addr()?), response: Arc::clone(&response) };
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let response = Arc::clone(&response);
                std::thread::spawn(move || serve_connection(&connection, &response));
            }
        });
        Ok(server)
    }

    /// `headers` are whole lines. The body is sent in HTTP chunks of `chunk_length` bytes.
    pub fn set_response(&self, status: u16, headers: &str, body: &[u8], chunk_length: usize) {
        let mut response = format!("HTTP/1.1 {status} X\r\n{headers}transfer-encoding: chunked\r\n\r\n").into_bytes();
        for chunk in body.chunks(chunk_length).chain([&[][..]]) {
            response.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
        *self.response.lock().unwrap() = response;
    }
}

fn serve_connection(mut connection: &TcpStream, response: &Mutex<Vec<u8>>) -> io::Result<()> {
    let (mut reader, mut line, mut body_length) = (BufReader::new(connection), String::new(), 0);
    while reader.read_line(&mut line)? > 0 {
        if let Some(length) = line.strip_prefix("content-length:") {
            body_length = length.trim().parse().map_err(io::Error::other)?;
        } else if line == "\r\n" {
            io::copy(&mut reader.by_ref().take(std::mem::take(&mut body_length)), &mut io::sink())?;
            let response = response.lock().unwrap().clone();
            connection.write_all(&response)?;
        }
        line.clear();
    }
    Ok(())
}
