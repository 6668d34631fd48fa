//! What a transaction did, by its logs.

use ack_axum::proto::Timestamp;
use alloy_primitives::{Address, B256, Bytes};
use alloy_sol_types::SolEvent;
use serde::Deserialize;

use super::abi::{AuthorizationUsed, TokenTransfer, Transfer};

pub(crate) enum Progress {
    Unseen,
    Shallow,
    Final(Mined),
}

/// A transaction in a block that is deep enough.
pub(crate) struct Mined {
    pub(crate) hash: String,
    pub(super) time: Timestamp,
    /// None if it reverted.
    pub(super) logs: Vec<Log>,
}

#[derive(Deserialize)]
pub(super) struct Log {
    address: Address,
    topics: Vec<B256>,
    data: Bytes,
}

impl Log {
    fn read<E: SolEvent>(&self) -> Option<E> {
        E::decode_raw_log_validate(self.topics.iter().copied(), &self.data).ok()
    }
}

impl Mined {
    /// Each transfer of any token, with the place of its log among the transaction's own. A log's
    /// index in its block would change when the chain is reorganised.
    pub(super) fn transfers(&self) -> impl Iterator<Item = (usize, TokenTransfer)> {
        self.logs.iter().enumerate().filter_map(|(place, log)| {
            let Transfer { from, to, value } = log.read()?;
            Some((place, TokenTransfer { token: log.address, from, to, amount: value }))
        })
    }

    pub(crate) fn made(&self, transfer: &TokenTransfer) -> bool {
        self.transfers().any(|(_, made)| made == *transfer)
    }

    pub(crate) fn touched(&self, token: Address) -> bool {
        self.logs.iter().any(|log| log.address == token)
    }

    /// Whether it used an EIP-3009 authorisation of `payer` for `token`.
    pub(super) fn used_authorization(&self, token: Address, payer: Address) -> bool {
        let logs = self.logs.iter().filter(|log| log.address == token);
        logs.filter_map(Log::read::<AuthorizationUsed>).any(|used| used.authorizer == payer)
    }
}
