//! An anvil node of the test's own, with a token on it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use ack_axum::proto::Did;
use alloy_primitives::Bytes;
use alloy_sol_types::{SolCall, sol};
use serde_json::{Value, json};

use super::{env, eventually, http};

sol! {
    function mint(address to, uint256 value);
    function makeWallet(address owner);
    function walletOf(address owner) returns (address);
    function transferTwice(address to, uint256 value);
    function transferWithAuthorization(
        address from, address to, uint256 value, uint256 validAfter, uint256 validBefore,
        bytes32 nonce, bytes signature
    );
}

pub(crate) const NETWORK: &str = "eip155:31337";

/// The first of anvil's well-known accounts, as address and key. The first holds all tokens.
pub(crate) const ACCOUNTS: [(&str, &str); 3] = [
    (
        "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266",
        "0xac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80",
    ),
    (
        "0x70997970C51812dc3A010C7d01b50e0d17dc79C8",
        "0x59c6995e998f97a5a0044966f0945389dc9e86dae88c7a8412f4603b6b78690d",
    ),
    (
        "0x3C44CdDdB6a900fa2b585dd299e03d12FA4293BC",
        "0x5de4111afa1a4b94908f83103eb1f1706367c2e68ca870fc3fb9a804cdab365a",
    ),
];

pub(crate) fn pkh(account: usize) -> Did {
    format!("did:pkh:{NETWORK}:{}", ACCOUNTS[account].0).parse().unwrap()
}

pub(crate) struct Chain {
    pub(crate) url: String,
    pub(crate) token: String,
    node: Child,
}

impl Chain {
    pub(crate) async fn start() -> Self {
        let mut command = Command::new(env("ACK_TEST_ANVIL"));
        command.args(["--host", "127.0.0.1", "--port", "0"]).stdout(Stdio::piped());
        let mut chain =
            Self { url: String::new(), token: String::new(), node: command.spawn().unwrap() };
        let mut lines =
            BufReader::new(chain.node.stdout.take().unwrap()).lines().map_while(Result::ok);
        let url =
            lines.find_map(|line| Some(format!("http://{}", line.strip_prefix("Listening on ")?)));
        std::thread::spawn(move || lines.count());
        chain.url = url.unwrap();
        chain.token = chain.deploy().await;
        chain
    }

    /// Its `[[evm]]` table, with the node at `rpc`.
    pub(crate) fn settings(&self, rpc: &str) -> Value {
        let tokens = json!([{"currency": "USDC", "address": self.token, "decimals": 6}]);
        json!({"rpc": rpc, "chain_id": 31337, "confirmations": 1, "tokens": tokens})
    }

    pub(crate) async fn call(&self, method: &str, params: Value) -> Value {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = http().post(&self.url).header("content-type", "application/json");
        let text = request.body(call.to_string()).send().await.unwrap().text().await.unwrap();
        let answer: Value = serde_json::from_str(&text).unwrap();
        assert!(answer["error"].is_null(), "{answer}");
        answer["result"].clone()
    }

    pub(crate) async fn transact(&self, transaction: Value) -> Value {
        let hash = self.call("eth_sendTransaction", json!([transaction])).await;
        let receipt = async || {
            Some(self.call("eth_getTransactionReceipt", json!([hash])).await)
                .filter(Value::is_object)
        };
        eventually("a block", receipt).await
    }

    pub(crate) async fn deploy(&self) -> String {
        let code = std::fs::read_to_string(env("ACK_TEST_TOKEN_CODE")).unwrap();
        let receipt = self.transact(json!({"from": ACCOUNTS[0].0, "data": code})).await;
        receipt["contractAddress"].as_str().unwrap().to_owned()
    }

    /// Calls the token from the first account. Returns the transaction's hash.
    pub(crate) async fn ask_token(&self, call: impl SolCall) -> String {
        let data = Bytes::from(call.abi_encode());
        let transaction = json!({"from": ACCOUNTS[0].0, "to": self.token, "data": data});
        self.transact(transaction).await["transactionHash"].as_str().unwrap().to_owned()
    }

    /// How many of the account's transactions are in blocks, or also wait for one if `pending`.
    pub(crate) async fn nonce(&self, account: usize, block: &str) -> u64 {
        let count = self.call("eth_getTransactionCount", json!([ACCOUNTS[account].0, block])).await;
        u64::from_str_radix(&count.as_str().unwrap()[2..], 16).unwrap()
    }

    /// A transfer that the account makes itself. Returns its hash.
    pub(crate) async fn pay(&self, token: &str, from: usize, to: usize, amount: u64) -> String {
        let data = format!("0xa9059cbb{:0>64}{amount:064x}", &ACCOUNTS[to].0[2..]);
        let transaction =
            json!({"from": ACCOUNTS[from].0, "to": token, "data": data, "gas": "0x20000"});
        self.transact(transaction).await["transactionHash"].as_str().unwrap().to_owned()
    }

    pub(crate) async fn balance(&self, account: usize) -> u64 {
        let data = format!("0x70a08231{:0>64}", &ACCOUNTS[account].0[2..]);
        let word = self.call("eth_call", json!([{"to": self.token, "data": data}, "latest"])).await;
        u64::from_str_radix(&word.as_str().unwrap()[2..], 16).unwrap()
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        self.node.kill().unwrap();
        self.node.wait().unwrap();
    }
}
