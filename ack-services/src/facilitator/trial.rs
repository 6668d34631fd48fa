//! Finding out, without spending gas, whether an authorisation would be taken.

use ack_axum::evm::Reason;
use ack_axum::proto::Timestamp;
use alloy_consensus::TxEip1559;
use alloy_primitives::{Address, B256, Bytes, U256};
use alloy_sol_types::{SolCall, SolValue, sol};

use super::order::{Order, number};
use crate::Error;
use crate::rail::evm::{Call, TokenTransfer};

sol! {
    // EIP-3009. The second form, which contract wallets need, is USDC's.
    function transferWithAuthorization(
        address from, address to, uint256 value, uint256 validAfter, uint256 validBefore,
        bytes32 nonce, uint8 v, bytes32 r, bytes32 s
    );
    function transferWithAuthorization(
        address from, address to, uint256 value, uint256 validAfter, uint256 validBefore,
        bytes32 nonce, bytes signature
    );
    function authorizationState(address authorizer, bytes32 nonce) returns (bool);
    function name() returns (string);
    function version() returns (string);

    // ERC-1271. A wallet says yes with this function's selector.
    function isValidSignature(bytes32 hash, bytes signature) returns (bytes4);
}

/// Ends a signature that comes with the call that deploys its wallet (ERC-6492).
const WITH_DEPLOYMENT: [[u8; 2]; 16] = [[0x64, 0x92]; 16];

/// A settlement that would succeed now.
pub(super) struct Plan {
    pub(super) transaction: TxEip1559,
    /// What the payer has.
    pub(super) balance: U256,
}

impl Order<'_> {
    /// An outer `Err` is no verdict on the payment: the node failed, or the gas cannot be paid.
    pub(super) async fn try_out(
        &self,
        sender: Address,
        max_gas: u64,
        now: Timestamp,
    ) -> Result<Result<Plan, Reason>, Error> {
        let (chain, transfer) = (&self.scope.chain, &self.transfer);
        if let Err(reason) = self.scope.admits(transfer).and(self.request.check_time(now)) {
            return Ok(Err(reason));
        }
        chain.check().await?;
        let call = match self.call().await? {
            Ok(call) => call,
            Err(reason) => return Ok(Err(reason)),
        };
        match self.is_used().await? {
            Some(false) => {}
            Some(true) => return Ok(Err(Reason::NONCE_USED)),
            // A token with a fallback function would pass the simulation, and move nothing.
            None => return Ok(Err(Reason::new("invalid_exact_evm_eip3009_not_supported"))),
        }
        let balance = chain.node.token_balance(transfer.token, transfer.from).await?;
        let gas = match chain.node.estimate_gas(sender, &call).await? {
            Some(gas) if gas <= max_gas => gas,
            Some(_) => return Ok(Err(Reason::new("gas_limit_exceeded"))),
            None => return self.diagnose().await.map(Err),
        };
        let transaction = chain.price(sender, call, gas.saturating_mul(2).min(max_gas)).await?;
        Ok(Ok(Plan { transaction: transaction.map_err(Error::unavailable)?, balance }))
    }

    /// `None` if the token knows no authorisations.
    pub(super) async fn is_used(&self) -> Result<Option<bool>, Error> {
        let question = authorizationStateCall { authorizer: self.transfer.from, nonce: self.nonce };
        self.scope.chain.node.view(self.transfer.token, question).await
    }

    /// The call that settles it, if the payer's key or contract stands by the signature.
    async fn call(&self) -> Result<Result<Call, Reason>, Error> {
        let (signed, nonce) = (self.request.signed(), self.nonce);
        let TokenTransfer { token, from, to, amount: value } = self.transfer;
        let (after, before) = signed.authorization().validity();
        let (after, before) = (number(after), number(before));
        if let ([r, s], [v]) = signed.signature().as_chunks()
            && signed.is_signed_by_key(&self.asset)
        {
            let (v, r, s) = (27 + v % 27, B256::from(r), B256::from(s));
            let call = (from, to, value, after, before, nonce, v, r, s);
            return Ok(Ok(Call::new(token, &transferWithAuthorization_0Call::from(call))));
        }
        // A wallet is never deployed here. One that has been since it signed needs only the rest.
        let wrapped = signed.signature().strip_suffix(WITH_DEPLOYMENT.as_flattened());
        let wrapped =
            wrapped.and_then(|rest| <(Address, Bytes, Bytes)>::abi_decode_params(rest).ok());
        let is_wrapped = wrapped.is_some();
        let signature = wrapped.map_or_else(|| signed.signature().to_vec().into(), |parts| parts.2);
        let hash = signed.authorization().digest(&self.asset).to_bytes().into();
        let question = isValidSignatureCall { hash, signature: signature.clone() };
        Ok(match self.scope.chain.node.view(from, question).await? {
            Some(answer) if answer == isValidSignatureCall::SELECTOR => {
                let call = (from, to, value, after, before, nonce, signature);
                Ok(Call::new(token, &transferWithAuthorization_1Call::from(call)))
            }
            None if is_wrapped => Err(Reason::new("eip6492_factory_not_allowed")),
            _ => Err(Reason::SIGNATURE),
        })
    }

    /// Why the token refuses. Its own words differ from token to token, so its state is read.
    async fn diagnose(&self) -> Result<Reason, Error> {
        let (node, TokenTransfer { token, from, amount, .. }) =
            (&self.scope.chain.node, self.transfer);
        let (name, version) = self.asset.domain();
        Ok(if self.is_used().await? == Some(true) {
            Reason::NONCE_USED
        } else if node.token_balance(token, from).await? < amount {
            Reason::BALANCE
        } else if node.view(token, nameCall {}).await?.is_some_and(|real| real != name) {
            Reason::new("invalid_exact_evm_token_name_mismatch")
        } else if node.view(token, versionCall {}).await?.is_some_and(|real| real != version) {
            Reason::new("invalid_exact_evm_token_version_mismatch")
        } else {
            Reason::SIMULATION
        })
    }
}
