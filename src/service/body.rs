//! A request's body, within its own limit and within the memory that all requests share.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use flate2::bufread::MultiGzDecoder;
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::answer::Refusal;

/// Before and after decompression. It is the Collector's own default.
const LARGEST: usize = 20 << 20;
/// For all the bodies that wait, and for what has been made of them.
const ROOM: usize = 44 << 20;
const SLOWEST: Duration = Duration::from_secs(30);
/// A sender that is cut off in mid-body may never see the answer, so it gets this long to finish.
const DRAINING: Duration = Duration::from_secs(5);

pub struct Room(Arc<Semaphore>);

/// Some of the room, until it is dropped.
pub type Share = OwnedSemaphorePermit;

fn too_large() -> Refusal {
    let message =
        format!("the body is over the limit of {} MiB; send smaller batches", LARGEST >> 20);
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}

impl Default for Room {
    fn default() -> Room {
        Room(Arc::new(Semaphore::new(ROOM)))
    }
}

impl Room {
    pub fn take(&self, bytes: usize) -> Result<Share, Refusal> {
        let bytes = u32::try_from(bytes).ok().filter(|_| bytes <= ROOM).ok_or_else(too_large)?;
        let full =
            |_| Refusal::new(StatusCode::TOO_MANY_REQUESTS, "the service is busy; try again");
        self.0.clone().try_acquire_many_owned(bytes).map_err(full)
    }

    pub async fn read(&self, body: &mut Incoming) -> Result<(Vec<u8>, Share), Refusal> {
        let slow = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly");
        timeout(SLOWEST, self.gather(body)).await.map_err(slow)?
    }

    async fn gather(&self, body: &mut Incoming) -> Result<(Vec<u8>, Share), Refusal> {
        let announced = usize::try_from(body.size_hint().lower()).ok().filter(|it| *it <= LARGEST);
        let mut share = self.take(announced.ok_or_else(too_large)?)?;
        let mut bytes = Vec::with_capacity(share.num_permits());
        while let Some(frame) = body.frame().await {
            let broken = |_| Refusal::new(StatusCode::BAD_REQUEST, "the body breaks off");
            let data = frame.map_err(broken)?.into_data().unwrap_or_default();
            let length = bytes.len() + data.len();
            if length > LARGEST {
                return Err(too_large());
            }
            if length > share.num_permits() {
                share.merge(
                    self.take(length.next_power_of_two().min(LARGEST) - share.num_permits())?,
                );
                bytes.reserve_exact(share.num_permits() - bytes.len());
            }
            bytes.extend_from_slice(&data);
        }
        Ok((bytes, share))
    }
}

/// Throws away what is left of a body, while its answer goes out.
pub fn drain(mut body: Incoming) {
    if !body.is_end_stream() {
        tokio::spawn(timeout(
            DRAINING,
            async move { while let Some(Ok(_)) = body.frame().await {} },
        ));
    }
}

pub fn unzipped(body: &[u8]) -> Result<Vec<u8>, Refusal> {
    // Memory that is reserved and never written costs nothing, and growing would copy.
    let mut bytes = Vec::with_capacity(body.len().saturating_mul(1000).min(LARGEST + 1));
    match MultiGzDecoder::new(body).take(LARGEST as u64 + 1).read_to_end(&mut bytes) {
        Ok(length) if length > LARGEST => Err(too_large()),
        Ok(_) => Ok(bytes),
        Err(cause) => {
            Err(Refusal::new(StatusCode::BAD_REQUEST, format!("not valid gzip: {cause}")))
        }
    }
}
