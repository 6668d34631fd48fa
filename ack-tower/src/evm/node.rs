//! Asking a chain what became of an authorization.

use std::time::Duration;

use alloy_primitives::{B256, U256};
use alloy_sol_types::{SolCall, SolEvent, sol};
use http::HeaderMap;
use serde_json::{Value, json};

use super::address::{Address, Bytes32, digits, from_hex};
use super::asset::Asset;
use super::authorization::Authorization;
use super::endpoint::{CallError, Endpoint};
use crate::Error;
use crate::proto::Timestamp;
use crate::resolve::Network;

const MAX_ANSWER: usize = 1 << 20;
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// Hosted nodes limit the blocks that one search for logs may span.
const BLOCKS_AT_ONCE: u64 = 500;
const MAX_SEARCHES: usize = 64;

sol! {
    function authorizationState(address authorizer, bytes32 nonce) returns (bool);
    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);
    event AuthorizationCanceled(address indexed authorizer, bytes32 indexed nonce);
    event Transfer(address indexed from, address indexed to, uint256 value);
}

/// What the chain says of an authorization.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    /// It moved its amount to its recipient, in this transaction.
    Transferred(Bytes32),
    /// It can still be settled.
    Open,
    /// It ran out unused.
    Expired,
    /// It was cancelled, or its nonce went to another transfer.
    Void,
}

#[derive(Debug, Clone, Copy)]
struct Block {
    number: u64,
    time: Timestamp,
}

#[derive(Debug, Clone)]
pub(crate) struct Node(Endpoint);

impl Node {
    pub(crate) fn new(url: &str, network: &Network) -> Result<Self, Error> {
        Ok(Self(Endpoint::new(Network::node_url("the node's URL", url)?, MAX_ANSWER, network)))
    }

    #[cfg(any(feature = "x402", feature = "mpp"))]
    pub(crate) fn in_network(&self, network: &Network) -> Self {
        Self(self.0.in_network(network))
    }

    pub(crate) async fn state(
        &self,
        asset: &Asset,
        authorization: &Authorization,
    ) -> Result<State, CallError> {
        if number(&self.call("eth_chainId", json!([])).await?) != Some(asset.chain_id()) {
            return Err(self.unusable(&format!("is not on the chain {}", asset.network())));
        }
        // The state is read at a block whose time is known, so that "unused" and "too late" are
        // one fact, also behind a balancer whose nodes lag.
        let head = self.block(json!("latest")).await?;
        let question = authorizationStateCall {
            authorizer: authorization.from().to_bytes().into(),
            nonce: authorization.nonce().to_bytes().into(),
        };
        let data = format!("0x{}", hex::encode(question.abi_encode()));
        let call = json!([{"to": asset.address(), "data": data}, quantity(head.number)]);
        match word(&self.call("eth_call", call).await?).map(|word| word.is_zero()) {
            Some(true) if head.time >= authorization.valid_before() => Ok(State::Expired),
            Some(true) => Ok(State::Open),
            Some(false) => self.find_use(asset, authorization, head).await,
            None => Err(self.unusable("gives no `authorizationState` for the token")),
        }
    }

    /// Searches back from the last block in which the authorization was valid.
    async fn find_use(
        &self,
        asset: &Asset,
        authorization: &Authorization,
        head: Block,
    ) -> Result<State, CallError> {
        let kinds = [AuthorizationUsed::SIGNATURE_HASH, AuthorizationCanceled::SIGNATURE_HASH];
        let kinds = kinds.map(|kind| Bytes32::from_bytes(kind.0));
        let payer = Bytes32::from_bytes(topic(authorization.from()).0);
        let last = self.block_after(authorization.valid_before(), head).await?;
        for to in (0..=last).rev().step_by(BLOCKS_AT_ONCE as usize).take(MAX_SEARCHES) {
            let from = to.saturating_sub(BLOCKS_AT_ONCE - 1);
            let filter = json!([{
                "address": asset.address(), "topics": [kinds, payer, authorization.nonce()],
                "fromBlock": quantity(from), "toBlock": quantity(to),
            }]);
            let logs = self.call("eth_getLogs", filter).await?;
            if let Some(log) = items(&logs).iter().find(|log| log["removed"] != true) {
                return self.outcome_of(&log["transactionHash"], asset, authorization).await;
            }
        }
        Err(self.unusable("says that the nonce is used, and has no log of it"))
    }

    /// A token logs the transfer next to the use: USDC after it, and some others before. An equal
    /// transfer elsewhere in the transaction belongs to another authorization.
    async fn outcome_of(
        &self,
        hash: &Value,
        asset: &Asset,
        authorization: &Authorization,
    ) -> Result<State, CallError> {
        let receipt = self.call("eth_getTransactionReceipt", json!([hash])).await?;
        let (payer, nonce) = (topic(authorization.from()), authorization.nonce().to_bytes().into());
        let used = [AuthorizationUsed::SIGNATURE_HASH, payer, nonce];
        let cancelled = [AuthorizationCanceled::SIGNATURE_HASH, payer, nonce];
        let moved = [Transfer::SIGNATURE_HASH, payer, topic(authorization.to())];
        let value = U256::from_be_bytes(authorization.value().to_be_bytes()).into();

        let logs: Vec<_> = (items(&receipt["logs"]).iter())
            .filter(|log| log["address"].as_str().and_then(Address::read) == Some(asset.address()))
            .collect();
        if logs.iter().any(|log| has_topics(log, &cancelled)) {
            return Ok(State::Void);
        }
        let (Some(at), Some(hash)) =
            (logs.iter().position(|log| has_topics(log, &used)), word(hash))
        else {
            return Err(self.unusable("has no receipt with the use of the nonce"));
        };
        // A use at either end of the logs tells the token's order.
        let is_use = |log: Option<&&Value>| log.is_some_and(|log| has_topics(log, &used[..1]));
        let before = logs[..at].last().filter(|_| !is_use(logs.first()));
        let after = logs.get(at + 1).filter(|_| !is_use(logs.last()));
        let are_ours: Vec<_> = (before.into_iter().chain(after))
            .filter(|log| has_topics(log, &moved[..2]))
            .map(|log| has_topics(log, &moved) && word(&log["data"]) == Some(value))
            .collect();
        match (are_ours.contains(&true), are_ours.contains(&false)) {
            (true, false) => Ok(State::Transferred(Bytes32::from_bytes(hash.0))),
            (false, true) => Ok(State::Void),
            _ => Err(self.unusable("has logs that do not tell which transfer took the nonce")),
        }
    }

    /// A block from which on the time is at least `time`, less than half a search after the first
    /// such block. It is the head if there is none.
    async fn block_after(&self, time: Timestamp, head: Block) -> Result<u64, CallError> {
        let (mut early, mut late) = (0, head.number);
        let mut step = BLOCKS_AT_ONCE / 2;
        while head.time >= time && late - early > BLOCKS_AT_ONCE / 2 {
            // Steps back from the head double, until halving what is left is the shorter step.
            let probe = late.saturating_sub(step).max(early.midpoint(late));
            match self.block(quantity(probe)).await?.time < time {
                true => early = probe,
                false => late = probe,
            }
            step = step.saturating_mul(2);
        }
        Ok(late)
    }

    async fn block(&self, which: Value) -> Result<Block, CallError> {
        let block = self.call("eth_getBlockByNumber", json!([which, false])).await?;
        match (number(&block["number"]), number(&block["timestamp"])) {
            (Some(number), Some(time)) => Ok(Block { number, time: Timestamp::from_unix(time) }),
            _ => Err(self.unusable("gives no usable block")),
        }
    }

    async fn call(&self, method: &str, params: Value) -> Result<Value, CallError> {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let (url, call) = (self.0.url.clone(), call.to_string().into());
        let (_, mut answer) = self.0.post(url, HeaderMap::new(), call, CALL_TIMEOUT).await?;
        let result = answer.get_mut("result").map(Value::take);
        result.ok_or_else(|| self.unusable(&format!("gives no result for {method}")))
    }

    fn unusable(&self, why: &str) -> CallError {
        CallError::Unanswered(format!("the node {:?} {why}", self.0))
    }
}

fn quantity(number: u64) -> Value {
    format!("{number:#x}").into()
}

fn number(quantity: &Value) -> Option<u64> {
    u64::from_str_radix(digits(quantity.as_str()?), 16).ok()
}

fn word(text: &Value) -> Option<B256> {
    from_hex(text.as_str()?).map(B256::new)
}

fn topic(address: Address) -> B256 {
    B256::left_padding_from(&address.to_bytes())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Whether the log's topics start with these.
fn has_topics(log: &Value, topics: &[B256]) -> bool {
    items(&log["topics"]).iter().take(topics.len()).map(word).eq(topics.iter().copied().map(Some))
}
