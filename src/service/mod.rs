//! The service for teams: it takes traces and usage records into the journal, and gives out the
//! snapshot. It opens no store and holds no lock, so a night runs beside it.

mod answer;
mod body;
mod guard;
mod routes;
mod spool;

use std::convert::Infallible;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use guard::Guard;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use routes::Service;
use tokio::sync::Semaphore;
use toolhone_base::{Code, Error, Result};
use toolhone_workspace::Folders;

/// Under the usual limit of 1,024 open files. More senders wait their turn.
const MOST_CONNECTIONS: usize = 900;
/// Bodies that are decompressed and read at once, outside the room that the others wait in.
const READERS: usize = 2;
/// A connection that sends nothing for this long is closed.
const IDLE: Duration = Duration::from_secs(30);
/// Bytes that are buffered for each connection, and so the limit of a request's headers.
const BUFFER: usize = 32 << 10;

pub struct Listening {
    listener: TcpListener,
    guard: Guard,
    pub address: SocketAddr,
}

pub fn listen(address: SocketAddr) -> Result<Listening> {
    let guard = Guard::for_address(address)?;
    let bound = TcpListener::bind(address).and_then(|listener| {
        listener.set_nonblocking(true)?;
        Ok(Listening { address: listener.local_addr()?, listener, guard })
    });
    bound.map_err(|cause| {
        Error::new(
            Code::Usage,
            format!("cannot listen on {address}: {cause}"),
            "Give another address",
        )
    })
}

impl Listening {
    /// Until the process is ended, which may be at any moment: only what is on disk is acknowledged.
    pub fn serve(self, folders: &Folders, complain: fn(&str)) -> Result<Infallible> {
        folders.create_state()?;
        // A container's first process ignores a signal for which it has no handler.
        for signal in [signal_hook::consts::SIGTERM, signal_hook::consts::SIGINT] {
            signal_hook::flag::register_conditional_shutdown(signal, 0, Arc::new(true.into()))
                .map_err(Error::internal)?;
        }
        let service = Arc::new(Service::new(folders, self.guard, complain));
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(READERS)
            .enable_all()
            .build();
        runtime.map_err(Error::internal)?.block_on(async {
            let listener =
                tokio::net::TcpListener::from_std(self.listener).map_err(Error::internal)?;
            let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
            loop {
                let place = places.clone().acquire_owned().await.map_err(Error::internal)?;
                // One sender's failure, or a moment without file handles, is no reason to stop.
                let Ok((stream, _)) = listener.accept().await else {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                let service = service.clone();
                tokio::spawn(async move {
                    let _ = stream.set_nodelay(true);
                    let answer = service_fn(|request| service.answer(request));
                    let mut http = http1::Builder::new();
                    http.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(BUFFER);
                    let _ = http.serve_connection(TokioIo::new(stream), answer).await;
                    drop(place);
                });
            }
        })
    }
}
