//! The JSON-RPC calls that the rail needs.

use ack_axum::proto::Timestamp;
use ack_axum::resolve::Network;
use alloy_primitives::{Address, Bytes, U256};
use alloy_sol_types::SolCall;
use reqwest::header::CONTENT_TYPE;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::abi::{Call, balanceOfCall, decimalsCall};
use super::mined::{Mined, Progress};
use crate::Error;
use crate::rail::http;

/// How nodes say that the contract, and not the node, failed. Before Solidity 0.8 a failed
/// `assert` was an invalid opcode.
const REVERTS: [&str; 9] = [
    "revert",
    "invalidopcode",
    "invalidfeopcode",
    "opcodenotfound",
    "invalidjump",
    "badinstruction",
    "badjumpdestination",
    "outofgas",
    "gasrequiredexceeds",
];

pub(crate) struct Node {
    client: reqwest::Client,
    url: Url,
}

/// The node's own words for why it has no result.
pub(super) struct Refusal {
    method: &'static str,
    pub(super) words: String,
}

impl Refusal {
    /// Whether it holds one of the phrases, which are in lower case and without spaces.
    pub(super) fn says(&self, phrases: &[&str]) -> bool {
        let words = self.words.to_ascii_lowercase().replace([' ', '_'], "");
        phrases.iter().any(|phrase| words.contains(phrase))
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { method, words }: Refusal) -> Self {
        Self::unavailable(format!("the node refused {method}: {words:?}"))
    }
}

/// What a transaction has to offer now, in wei per unit of gas.
#[derive(Debug, Clone, Copy)]
pub(super) struct Market {
    pub(super) base_fee: u128,
    pub(super) tip: u128,
}

fn unreadable() -> Error {
    Error::unavailable("the node's answer cannot be read")
}

fn quantity<T: TryFrom<u128>>(value: &Value) -> Result<T, Error> {
    let digits = value.as_str().and_then(|text| text.strip_prefix("0x"));
    let number = digits.and_then(|digits| u128::from_str_radix(digits, 16).ok());
    number.and_then(|number| number.try_into().ok()).ok_or_else(unreadable)
}

fn read<T: DeserializeOwned>(value: Value) -> Result<T, Error> {
    serde_json::from_value(value).map_err(|_| unreadable())
}

fn no_token(token: Address) -> Error {
    Error::unavailable(format!("there is no ERC-20 token at {token}"))
}

impl Node {
    pub(super) fn new(url: &str, network: &Network) -> Result<Self, Error> {
        let url = Network::node_url("rpc", url)?;
        Ok(Self { client: network.client_for(&url)?, url })
    }

    async fn ask(
        &self,
        method: &'static str,
        params: Value,
    ) -> Result<Result<Value, Refusal>, Error> {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = self.client.post(self.url.clone()).header(CONTENT_TYPE, "application/json");
        let (_, _, mut answer) = http::send(request.body(call.to_string()), "the node").await?;
        if let Some(message) = answer["error"]["message"].as_str() {
            // Nethermind puts the cause into `data`.
            let data = answer["error"]["data"].as_str().filter(|data| !data.starts_with("0x"));
            let words =
                data.map_or_else(|| message.to_owned(), |data| format!("{message}: {data}"));
            return Ok(Err(Refusal { method, words: words.chars().take(200).collect() }));
        }
        answer.get_mut("result").map(|result| Ok(result.take())).ok_or_else(unreadable)
    }

    async fn call(&self, method: &'static str, params: Value) -> Result<Value, Error> {
        Ok(self.ask(method, params).await??)
    }

    /// Runs a contract's code and changes nothing. `None` if it reverts.
    async fn simulate(&self, method: &'static str, params: Value) -> Result<Option<Value>, Error> {
        match self.ask(method, params).await? {
            Err(refusal) if refusal.says(&REVERTS) => Ok(None),
            answer => Ok(Some(answer?)),
        }
    }

    pub(super) async fn chain_id(&self) -> Result<u64, Error> {
        quantity(&self.call("eth_chainId", json!([])).await?)
    }

    /// `None` if there is no contract with this function, or it reverts.
    pub(crate) async fn view<F: SolCall>(
        &self,
        contract: Address,
        function: F,
    ) -> Result<Option<F::Return>, Error> {
        let Call { to, input } = Call::new(contract, &function);
        let result =
            self.simulate("eth_call", json!([{"to": to, "data": input}, "latest"])).await?;
        let result = result.map(read::<Bytes>).transpose()?;
        Ok(result.and_then(|bytes| F::abi_decode_returns(&bytes).ok()))
    }

    pub(super) async fn decimals(&self, token: Address) -> Result<U256, Error> {
        self.view(token, decimalsCall {}).await?.ok_or_else(|| no_token(token))
    }

    pub(crate) async fn token_balance(&self, token: Address, of: Address) -> Result<U256, Error> {
        self.view(token, balanceOfCall { owner: of }).await?.ok_or_else(|| no_token(token))
    }

    pub(super) async fn gas_balance(&self, of: Address) -> Result<U256, Error> {
        read(self.call("eth_getBalance", json!([of, "latest"])).await?)
    }

    /// The account's next nonce, as of the block `latest`, `pending`, or one with a number in hex.
    pub(crate) async fn nonce(&self, of: Address, block: &str) -> Result<u64, Error> {
        quantity(&self.call("eth_getTransactionCount", json!([of, block])).await?)
    }

    /// `None` if the contract would refuse the call.
    pub(crate) async fn estimate_gas(
        &self,
        from: Address,
        call: &Call,
    ) -> Result<Option<u64>, Error> {
        let params = json!([{"from": from, "to": call.to, "data": call.input}, "latest"]);
        self.simulate("eth_estimateGas", params).await?.as_ref().map(quantity).transpose()
    }

    async fn block(&self, which: &Value) -> Result<Value, Error> {
        self.call("eth_getBlockByNumber", json!([which, false])).await
    }

    pub(super) async fn height(&self) -> Result<u64, Error> {
        quantity(&self.call("eth_blockNumber", json!([])).await?)
    }

    pub(super) async fn market(&self) -> Result<Market, Error> {
        let base_fee: u64 = quantity(&self.block(&json!("latest")).await?["baseFeePerGas"])?;
        let tip: u64 = quantity(&self.call("eth_maxPriorityFeePerGas", json!([])).await?)?;
        Ok(Market { base_fee: base_fee.into(), tip: tip.into() })
    }

    pub(super) async fn send(&self, raw: &str) -> Result<Result<(), Refusal>, Error> {
        Ok(self.ask("eth_sendRawTransaction", json!([raw])).await?.map(drop))
    }

    pub(super) async fn knows(&self, hash: &str) -> Result<bool, Error> {
        Ok(!self.call("eth_getTransactionByHash", json!([hash])).await?.is_null())
    }

    pub(super) async fn progress(&self, hash: &str, confirmations: u64) -> Result<Progress, Error> {
        let mut receipt = self.call("eth_getTransactionReceipt", json!([hash])).await?;
        if receipt["blockNumber"].is_null() {
            return Ok(Progress::Unseen);
        }
        let number: u64 = quantity(&receipt["blockNumber"])?;
        let (head, block) = (self.height().await?, self.block(&receipt["blockNumber"]).await?);
        let is_canonical = block["hash"].is_string() && block["hash"] == receipt["blockHash"];
        if !is_canonical || head.saturating_add(1).saturating_sub(number) < confirmations {
            return Ok(Progress::Shallow);
        }
        let succeeded = quantity::<u64>(&receipt["status"])? == 1;
        Ok(Progress::Final(Mined {
            hash: hash.to_owned(),
            time: Timestamp::from_unix(quantity(&block["timestamp"])?),
            logs: if succeeded { read(receipt["logs"].take())? } else { Vec::new() },
        }))
    }
}
