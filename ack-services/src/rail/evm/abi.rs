//! The functions and events of contracts that the rail knows.

use alloy_primitives::{Address, Bytes, U256};
use alloy_sol_types::{SolCall, sol};

sol! {
    // ERC-20.
    function decimals() external view returns (uint256);
    function balanceOf(address owner) external view returns (uint256);
    function transfer(address to, uint256 value) external returns (bool);
    event Transfer(address indexed from, address indexed to, uint256 value);

    // EIP-3009.
    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);

    // A rollup's fee oracle.
    function getL1Fee(bytes transaction) external view returns (uint256);
}

/// What a transaction asks of a contract.
#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub(crate) to: Address,
    pub(crate) input: Bytes,
}

impl Call {
    pub(crate) fn new(to: Address, function: &impl SolCall) -> Self {
        Self { to, input: function.abi_encode().into() }
    }
}

/// A movement of an ERC-20 token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct TokenTransfer {
    pub(crate) token: Address,
    pub(crate) from: Address,
    pub(crate) to: Address,
    pub(crate) amount: U256,
}

impl TokenTransfer {
    pub(super) fn call(&self) -> Call {
        Call::new(self.token, &transferCall { to: self.to, value: self.amount })
    }
}
