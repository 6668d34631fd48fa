//! Finds in the upstream's answer what a call has used, and reports it to the call's meter.

mod answer;
mod openai;
mod report;

use std::sync::Arc;

use ack_axum::{Agent, Body, Meter, Refusal};
use http::{Extensions, request, response};

use self::answer::Counted;
use self::report::Report;
pub(super) use self::report::{ACK_UNITS, Unit};

/// The usage of one call.
pub(super) struct Usage {
    report: Report,
    /// Whether the stream has an event that the caller did not ask for.
    has_added_event: bool,
}

impl Usage {
    /// A call that was paid for by itself has no meter.
    pub(super) fn of(units: &Arc<[Unit]>, extensions: &Extensions) -> Option<Self> {
        let report = Report::new(Meter::from_extensions(extensions).ok()?, units.clone());
        Some(Self { report, has_added_event: false })
    }

    /// Makes the request ask for its usage, where the upstream tells it only then.
    pub(super) async fn ask(
        &mut self,
        agent: &Agent,
        head: &mut request::Parts,
        body: Body,
    ) -> Result<Body, Refusal> {
        if !self.report.reads_json() || !openai::is_completion(head) {
            return Ok(body);
        }
        let bytes = agent.read_body(&head.headers, body).await?;
        let asking = openai::ask_for_usage(&mut head.headers, &bytes);
        self.has_added_event = asking.is_some();
        Ok(asking.map_or_else(|| bytes.into(), Body::from))
    }

    pub(super) fn read(mut self, head: &mut response::Parts, body: Body) -> Body {
        self.report.read_fields(&mut head.headers);
        // The meter charges nothing for a failure, unless the upstream says so and tells how much.
        // A path that has moved for good has done no work, so it need not report any.
        if matches!(head.status.as_u16(), 301 | 308 | 400..) {
            return body;
        }
        Counted::wrap(self.report, self.has_added_event, &mut head.headers, body)
    }
}
