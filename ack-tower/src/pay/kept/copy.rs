//! Copies an answer into its record, without holding a stream up.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream;
use http::{Response, StatusCode};
use http_body::{Body as _, Frame};
use http_body_util::BodyExt;

use super::record::KeptAnswer;
use super::run::Run;
use crate::body::Peeked;
use crate::gate::presence::in_background;
use crate::{Body, BoxError};

const NOT_KEPT: &str = "its answer was sent, and this route keeps none";
const TOO_LARGE: &str = "its answer was sent, and was too large to keep";
const BROKEN: &str = "its answer broke off";

/// Learns why an answer has reached neither its caller nor the store.
pub(crate) type OnLoss = Box<dyn FnOnce(&'static str) -> BoxFuture<'static, ()> + Send>;

/// The answer as it would be kept, if it is all there already.
pub(crate) async fn snapshot(
    run: &Run,
    response: Response<Body>,
) -> (Option<KeptAnswer>, Response<Body>) {
    let (head, body) = response.into_parts();
    let peeked = match (max_bytes(run, head.status), body.known_size()) {
        (Some(max), Some(size)) if size <= max => body.peek(max).await,
        _ => Peeked::Other(body),
    };
    let whole = if let Peeked::Whole(bytes) = &peeked { Some(bytes.clone()) } else { None };
    (whole.map(|bytes| KeptAnswer::new(&head, bytes)), Response::from_parts(head, peeked.into()))
}

fn max_bytes(run: &Run, status: StatusCode) -> Option<usize> {
    run.max_bytes.filter(|_| !status.is_informational())
}

/// Ends the run with this response. One of known size is stored before it goes out, and a stream
/// when it has ended. With `on_loss`, a stream is read on after its caller has hung up.
pub(crate) async fn keep(
    run: Arc<Run>,
    response: Response<Body>,
    on_loss: Option<OnLoss>,
) -> Response<Body> {
    if response.status().is_informational() {
        // Each further run would open one more connection.
        let reruns = run.agent().limits().reruns;
        run.update(|record| record.retries = record.retries.max(reruns)).await.ok();
    }
    let (whole, response) = snapshot(&run, response).await;
    let outcome = match (whole, max_bytes(&run, response.status())) {
        (Some(answer), _) => Ok(answer),
        (None, None) => Err(NOT_KEPT),
        (None, Some(max)) if response.body().size_hint().lower() > max as u64 => Err(TOO_LARGE),
        (None, Some(max_bytes)) => {
            let (head, body) = response.into_parts();
            let reads_on_for = on_loss.is_some().then(|| run.agent().limits().unattended_time);
            let answer = KeptAnswer::new(&head, Bytes::new());
            let copy = Copy { run, answer, bytes: Vec::new(), max_bytes, on_loss };
            let copier = Copier { body, copy: Some(copy), reads_on_for, has_caller: true };
            let frames =
                stream::unfold(copier, async |mut copier| Some((copier.next().await?, copier)));
            return Response::from_parts(head, Body::from_frames(frames));
        }
    };
    run.end(outcome).await;
    response
}

struct Copier {
    body: Body,
    /// `None` once it has been stored or given up.
    copy: Option<Copy>,
    reads_on_for: Option<Duration>,
    has_caller: bool,
}

struct Copy {
    run: Arc<Run>,
    answer: KeptAnswer,
    bytes: Vec<u8>,
    max_bytes: usize,
    on_loss: Option<OnLoss>,
}

impl Copier {
    async fn next(&mut self) -> Option<Result<Frame<Bytes>, BoxError>> {
        let frame = self.body.frame().await;
        let Some(copy) = &mut self.copy else { return frame };
        match frame.as_ref().map(|frame| frame.as_ref().map(Frame::data_ref)) {
            Some(Ok(Some(chunk))) if copy.bytes.len() + chunk.len() <= copy.max_bytes => {
                copy.bytes.extend_from_slice(chunk);
            }
            Some(Ok(Some(_))) if self.has_caller => {
                copy.on_loss = None;
                self.end(Some(TOO_LARGE));
            }
            Some(Ok(Some(_)) | Err(_)) => self.end(Some(BROKEN)),
            // Trailers come last, and a server does not read on after them.
            Some(Ok(None)) | None => self.end(None),
        }
        frame
    }

    fn end(&mut self, loss: Option<&'static str>) {
        let Some(Copy { run, mut answer, bytes, on_loss, .. }) = self.copy.take() else { return };
        answer.body = bytes.into();
        in_background(async move {
            let has_ended = run.end(loss.map_or(Ok(answer), Err)).await;
            if let (true, Some(why), Some(on_loss)) = (has_ended, loss, on_loss) {
                on_loss(why).await;
            }
        });
    }
}

impl Drop for Copier {
    fn drop(&mut self) {
        let Some(time) = self.reads_on_for.filter(|_| self.copy.is_some()) else {
            return self.end(Some(BROKEN));
        };
        let (body, copy) = (take(&mut self.body), self.copy.take());
        let mut rest = Self { body, copy, reads_on_for: None, has_caller: false };
        let reading = async move {
            while rest.copy.is_some() {
                rest.next().await;
                tokio::task::coop::consume_budget().await;
            }
        };
        in_background(async move { drop(tokio::time::timeout(time, reading).await) });
    }
}
