//! What can go wrong with a transfer after it has settled.

/// News about a settled transfer that an operator has to see.
///
/// ```
/// # use ack_services::rail::{Setback, SetbackKind};
/// let setback = Setback::new("recall-7", "order-1", SetbackKind::Disputed, "the bank recalled it");
/// assert_eq!(setback.transfer(), "order-1");
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setback {
    id: String,
    transfer: String,
    kind: SetbackKind,
    detail: String,
}

/// What a [`Setback`] means for the money.
///
/// [`Setback`] has an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SetbackKind {
    /// A refund did not reach the payer after all. The recipient has the money again.
    RefundFailed,
    /// The payer disputes the charge.
    Disputed,
    /// The dispute has ended, and the recipient keeps the money.
    DisputeWon,
    /// The dispute has ended, and the payer has the money back.
    DisputeLost,
}

impl Setback {
    /// `id` is the same each time that the rail tells this news.
    pub fn new(id: &str, transfer: &str, kind: SetbackKind, detail: &str) -> Self {
        Self { id: id.into(), transfer: transfer.into(), kind, detail: detail.into() }
    }

    /// What makes two reports the same news.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The [`Transfer::id`](super::Transfer::id) of the charge or of the refund.
    pub fn transfer(&self) -> &str {
        &self.transfer
    }

    /// What it means for the money.
    pub fn kind(&self) -> SetbackKind {
        self.kind
    }

    /// What happened, for operators.
    pub fn detail(&self) -> &str {
        &self.detail
    }
}
