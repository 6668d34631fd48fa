//! What a transaction offers for its gas, and whether its wallet can pay that.

use alloy_consensus::{SignableTransaction, TxEip1559};
use alloy_primitives::{Address, U256};

use super::abi::{Call, getL1FeeCall};
use super::chain::Chain;
use super::node::{Market, Refusal};
use crate::Error;

/// How Geth, Nethermind and Besu say that they want a higher fee.
const UNDERPRICED: [&str; 4] = ["underpriced", "belowminimum", "feetoolow", "belowconfigured"];

impl Chain {
    /// A transaction at today's fees with the node's next nonce, or why none is made.
    pub(crate) async fn price(
        &self,
        from: Address,
        call: Call,
        gas_limit: u64,
    ) -> Result<Result<TxEip1559, &'static str>, Error> {
        let Market { base_fee, tip } = self.node.market().await?;
        if base_fee > self.max_fee {
            return Ok(Err("the network's fee is above this service's limit"));
        }
        let max_fee_per_gas = (base_fee * 2 + tip).min(self.max_fee);
        let transaction = TxEip1559 {
            chain_id: self.id,
            nonce: self.node.nonce(from, "pending").await?,
            gas_limit,
            max_fee_per_gas,
            max_priority_fee_per_gas: tip.min(max_fee_per_gas),
            to: call.to.into(),
            input: call.input,
            ..TxEip1559::default()
        };
        let can_pay = self.can_pay(from, &transaction).await?;
        Ok(if can_pay { Ok(transaction) } else { Err("the wallet cannot pay the network's fee") })
    }

    pub(super) async fn can_pay(
        &self,
        from: Address,
        transaction: &TxEip1559,
    ) -> Result<bool, Error> {
        let mut cost = U256::from(transaction.gas_limit) * U256::from(transaction.max_fee_per_gas);
        if let Some(oracle) = self.check().await?.l1_fee_oracle {
            let question = getL1FeeCall { transaction: transaction.encoded_for_signing().into() };
            let fee = self.node.view(oracle, question).await?;
            let fee =
                fee.ok_or_else(|| Error::unavailable("the rollup does not tell its L1 fee"))?;
            // It moves with Ethereum's own fees, so it gets the same margin as the base fee.
            cost = cost.saturating_add(fee.saturating_mul(U256::from(2)));
        }
        Ok(self.node.gas_balance(from).await? >= cost)
    }
}

/// What a node wants before it lets one transaction replace another: a tenth more.
fn raised(fee: u128) -> u128 {
    fee + fee / 10 + 1
}

fn with_tip(old: &TxEip1559, base_fee: u128, tip: u128, cap: u128) -> TxEip1559 {
    let max_fee_per_gas = (base_fee * 2 + tip).max(raised(old.max_fee_per_gas)).min(cap);
    TxEip1559 { max_fee_per_gas, max_priority_fee_per_gas: tip.min(max_fee_per_gas), ..old.clone() }
}

/// A replacement, if the market has outgrown `old` and there is room under the cap.
pub(super) fn for_market(old: &TxEip1559, market: Market, cap: u128) -> Option<TxEip1559> {
    let left = old.max_fee_per_gas.checked_sub(market.base_fee);
    let is_enough = |left: u128| raised(left.min(old.max_priority_fee_per_gas)) >= market.tip;
    let least_tip = raised(old.max_priority_fee_per_gas);
    let new = with_tip(old, market.base_fee, market.tip.max(least_tip), cap);
    let replaces = new.max_fee_per_gas >= raised(old.max_fee_per_gas)
        && new.max_priority_fee_per_gas >= least_tip;
    (replaces && !left.is_some_and(is_enough)).then_some(new)
}

/// A dearer transaction, if the node turned `old` away for its fee. A node can want more than it
/// suggests.
pub(super) fn for_refusal(
    old: &TxEip1559,
    refusal: &Refusal,
    market: Market,
    cap: u128,
) -> Option<TxEip1559> {
    // Another transaction with this nonce waits at the node. It may be an operator's, sent to
    // cancel ours, so it is not outbid.
    if !refusal.says(&UNDERPRICED) || refusal.says(&["replace"]) {
        return None;
    }
    let named = refusal.words.rsplit_once("minimum needed ").map(|(_, number)| number.trim());
    let named = named.and_then(|number| number.parse::<u64>().ok()).unwrap_or(0);
    let tip = (old.max_priority_fee_per_gas * 2 + 1).max(market.tip).max(named.into());
    let new = with_tip(old, market.base_fee, tip, cap);
    (new.max_priority_fee_per_gas > old.max_priority_fee_per_gas).then_some(new)
}
