//! The JSON-RPC calls that the rail needs.

use ack_axum::proto::{Amount, Timestamp};
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use url::Url;

use super::account::{Address, TokenTransfer, from_hex, keccak, to_hex};
use crate::Error;
use crate::rail::http;

pub(super) struct Node {
    client: reqwest::Client,
    url: Url,
}

/// A transaction in a block that is deep enough.
pub(super) struct Mined {
    pub(super) time: Timestamp,
    succeeded: bool,
    logs: Vec<Value>,
}

pub(super) enum Progress {
    Unseen,
    Shallow,
    Final(Mined),
}

impl Mined {
    fn logs_of(&self, token: Address) -> impl Iterator<Item = &Value> {
        let logs = if self.succeeded { self.logs.as_slice() } else { &[] };
        logs.iter().filter(move |log| {
            log["address"].as_str().is_some_and(|at| at.eq_ignore_ascii_case(&token.to_string()))
        })
    }

    pub(super) fn touched(&self, token: Address) -> bool {
        self.logs_of(token).next().is_some()
    }

    pub(super) fn made(&self, transfer: &TokenTransfer) -> bool {
        let event = keccak(b"Transfer(address,address,uint256)");
        let wanted = [event, transfer.from.word(), transfer.to.word()];
        self.logs_of(transfer.token).any(|log| {
            wanted.iter().enumerate().all(|(n, topic)| word(&log["topics"][n]) == Some(*topic))
                && word(&log["data"]) == Some(transfer.amount.to_be_bytes())
        })
    }
}

fn word(value: &Value) -> Option<[u8; 32]> {
    from_hex(value.as_str()?)
}

fn unreadable() -> Error {
    Error::unavailable("the node's answer cannot be read")
}

fn quantity<T: TryFrom<u128>>(value: &Value) -> Result<T, Error> {
    let digits = value.as_str().and_then(|text| text.strip_prefix("0x"));
    let number = digits.and_then(|digits| u128::from_str_radix(digits, 16).ok());
    number.and_then(|number| number.try_into().ok()).ok_or_else(unreadable)
}

impl Node {
    pub(super) fn new(url: &str) -> Result<Self, Error> {
        Ok(Self { client: http::client()?, url: http::endpoint(url, "rpc")? })
    }

    /// The result, or the node's own words for why there is none.
    async fn ask(&self, method: &str, params: Value) -> Result<Result<Value, String>, Error> {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let (_, mut answer) = http::send(request.body(call.to_string()), "the node").await?;
        if let Some(message) = answer["error"]["message"].as_str() {
            return Ok(Err(message.chars().take(200).collect()));
        }
        answer.get_mut("result").map(|result| Ok(result.take())).ok_or_else(unreadable)
    }

    async fn call(&self, method: &str, params: Value) -> Result<Value, Error> {
        self.ask(method, params).await?.map_err(|why| refused(method, &why))
    }

    pub(super) async fn chain_id(&self) -> Result<u64, Error> {
        quantity(&self.call("eth_chainId", json!([])).await?)
    }

    async fn view(&self, token: Address, function: &str, argument: &[u8]) -> Result<Amount, Error> {
        let data = to_hex(&[&keccak(function.as_bytes())[..4], argument].concat());
        let call = json!([{"to": token.to_string(), "data": data}, "latest"]);
        let result = word(&self.call("eth_call", call).await?);
        let missing = || Error::unavailable(format!("there is no ERC-20 token at {token}"));
        result.map(Amount::from_be_bytes).ok_or_else(missing)
    }

    pub(super) async fn decimals(&self, token: Address) -> Result<Amount, Error> {
        self.view(token, "decimals()", &[]).await
    }

    pub(super) async fn token_balance(&self, token: Address, of: Address) -> Result<Amount, Error> {
        self.view(token, "balanceOf(address)", &of.word()).await
    }

    pub(super) async fn gas_balance(&self, of: Address) -> Result<u128, Error> {
        quantity(&self.call("eth_getBalance", json!([of.to_string(), "latest"])).await?)
    }

    /// The account's next nonce, as of the block `latest` or `pending`.
    pub(super) async fn nonce(&self, of: Address, block: &str) -> Result<u64, Error> {
        quantity(&self.call("eth_getTransactionCount", json!([of.to_string(), block])).await?)
    }

    /// `None` if the token would refuse the transfer.
    pub(super) async fn estimate_gas(
        &self,
        transfer: &TokenTransfer,
    ) -> Result<Option<u64>, Error> {
        let (from, to) = (transfer.from.to_string(), transfer.token.to_string());
        let call = json!([{"from": from, "to": to, "data": to_hex(&transfer.calldata())}]);
        match self.ask("eth_estimateGas", call).await? {
            Ok(gas) => quantity(&gas).map(Some),
            Err(why) if why.to_ascii_lowercase().contains("revert") => Ok(None),
            Err(why) => Err(refused("eth_estimateGas", &why)),
        }
    }

    /// The base fee and the usual tip.
    pub(super) async fn fees(&self) -> Result<(u64, u64), Error> {
        let block = self.call("eth_getBlockByNumber", json!(["latest", false])).await?;
        let tip = self.call("eth_maxPriorityFeePerGas", json!([])).await?;
        Ok((quantity(&block["baseFeePerGas"])?, quantity(&tip)?))
    }

    pub(super) async fn send(&self, raw: &str) -> Result<(), Error> {
        self.call("eth_sendRawTransaction", json!([raw])).await.map(drop)
    }

    pub(super) async fn knows(&self, hash: &str) -> Result<bool, Error> {
        Ok(!self.call("eth_getTransactionByHash", json!([hash])).await?.is_null())
    }

    pub(super) async fn progress(&self, hash: &str, confirmations: u64) -> Result<Progress, Error> {
        let receipt = self.call("eth_getTransactionReceipt", json!([hash])).await?;
        if receipt["blockNumber"].is_null() {
            return Ok(Progress::Unseen);
        }
        let number: u64 = quantity(&receipt["blockNumber"])?;
        let head: u64 = quantity(&self.call("eth_blockNumber", json!([])).await?)?;
        let block =
            self.call("eth_getBlockByNumber", json!([receipt["blockNumber"], false])).await?;
        let is_canonical = block["hash"].is_string() && block["hash"] == receipt["blockHash"];
        if !is_canonical || head.saturating_add(1).saturating_sub(number) < confirmations {
            return Ok(Progress::Shallow);
        }
        Ok(Progress::Final(Mined {
            time: Timestamp::from_unix(quantity(&block["timestamp"])?),
            succeeded: quantity::<u64>(&receipt["status"])? == 1,
            logs: receipt["logs"].as_array().cloned().ok_or_else(unreadable)?,
        }))
    }
}

fn refused(method: &str, why: &str) -> Error {
    Error::unavailable(format!("the node refused {method}: {why:?}"))
}
