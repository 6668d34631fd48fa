//! Reads an A2A server's answers.

use std::time::Duration;

use http::{Response, StatusCode};

use crate::body::events::{self, Events};
use crate::body::has_type;
use crate::client::ClientError;
use crate::client::reading::{in_time, read_whole, refusal};
use crate::coding;
use crate::proto::a2a::call::{Frame, is_error};
use crate::proto::json::{Json, Tree};
use crate::{Agent, Body, Refusal};

/// The answers in a response: one, or a stream of them. None has been checked.
pub(super) struct Reader {
    frame: Frame,
    whole: Option<Vec<u8>>,
    events: Option<Events>,
    body_time: Duration,
}

impl Reader {
    pub(super) async fn new(
        agent: &Agent,
        frame: &Frame,
        response: Response<Body>,
    ) -> Result<Self, ClientError> {
        let body_time = agent.limits().body_time;
        if !response.status().is_success() {
            return Err(in_time(body_time, refusal(response)).await?);
        }
        let (frame, max_bytes) = (frame.clone(), agent.limits().body_bytes);
        let (head, body) = response.into_parts();
        let (whole, events) = match has_type(&head.headers, events::MEDIA_TYPE) {
            true => (None, Some(Events::new(body, max_bytes))),
            false => {
                let bytes = in_time(body_time, read_whole(body, max_bytes)).await??;
                let plain = (coding::decode(&head.headers, &bytes, max_bytes))
                    .map_err(|why| ClientError::unverified(Refusal::unreadable(why.to_string())))?;
                (Some(plain.unwrap_or(bytes).into()), None)
            }
        };
        Ok(Self { frame, whole, events, body_time })
    }

    /// Whether more answers can follow the first.
    pub(super) fn is_stream(&self) -> bool {
        self.events.is_some() && self.frame.streams
    }

    async fn next_bytes(&mut self) -> Result<Option<Vec<u8>>, ClientError> {
        let mut bytes = self.whole.take();
        while let (None, Some(events)) = (&bytes, &mut self.events) {
            let Some(event) = events.next().await.map_err(ClientError::from_inner)? else { break };
            bytes = event.data.filter(|data| !data.is_empty());
        }
        Ok(bytes)
    }

    /// The next answer, with its envelope. An error from the server is an error here.
    pub(super) async fn next(&mut self) -> Result<Option<Tree>, ClientError> {
        // Only a stream that was asked for may take its time.
        let bytes = match self.frame.streams {
            true => self.next_bytes().await?,
            false => in_time(self.body_time, self.next_bytes()).await??,
        };
        let unreadable = |_| ClientError::unverified(Refusal::unreadable("it is not usable JSON"));
        match bytes.map(|bytes| Tree::parse(&bytes)).transpose().map_err(unreadable)? {
            Some(answer) if is_error(answer.root()) => {
                Err(ClientError::refused(StatusCode::OK, &answer.root().to_value()))
            }
            answer => Ok(answer),
        }
    }

    /// The message, task or update in an answer, with its name in 1.0.
    pub(super) fn payload<'a>(
        &self,
        answer: &'a Tree,
    ) -> Result<(&'static str, Json<'a>), ClientError> {
        let payload = self.frame.payload(answer.root());
        (payload.and_then(|payload| payload.ok_or("it is an error")))
            .map_err(|why| ClientError::unverified(Refusal::unreadable(why)))
    }
}
