//! What the paying layer is told, and tells, in the extensions of requests and responses.

use std::sync::{Arc, Mutex};

use crate::proto::Standing;
use crate::ways::order::Order;

/// In a request's extensions: the user's word that the call may be paid a second time. See
/// [`RequestBuilder::pay_again`](crate::client::RequestBuilder::pay_again).
///
/// ```
/// # use ack_tower::client::PayAgain;
/// let request = http::Request::get("https://api.example.com/report").extension(PayAgain::new());
/// ```
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct PayAgain;

impl PayAgain {
    /// Makes the mark, to be put into a request's extensions.
    pub fn new() -> Self {
        Self
    }
}

/// In a request's extensions: the call has paid already, before a redirect.
#[derive(Clone)]
pub(super) struct HasPaid;

/// In a request's extensions: a redirect is not the end of the call.
#[derive(Clone)]
pub(super) struct FollowsRedirects;

/// In a request's extensions: pay nothing. In its response's: what could have been paid.
#[derive(Clone, Default)]
pub(super) struct Prices(pub(super) Vec<Order>);

/// In a response's extensions: the charge and the balance, which a stream tells only at its end.
#[derive(Clone)]
pub(super) struct LastStanding(pub(super) Arc<Mutex<Standing>>);
