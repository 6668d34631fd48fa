// SPDX-License-Identifier: MIT OR Apache-2.0
pragma solidity ^0.8.20;

/// A contract wallet (ERC-1271). Its signature is its owner's, with one more byte at the end.
contract Wallet {
    address immutable owner;

    constructor(address signer) {
        owner = signer;
    }

    function isValidSignature(bytes32 hash, bytes calldata signature) external view returns (bytes4) {
        return signature.length == 66 && recover(hash, signature) == owner ? msg.sig : bytes4(0);
    }
}

/// Nobody, for the second form that each signature has.
function recover(bytes32 hash, bytes memory signature) pure returns (address) {
    (bytes32 r, uint256 s) = abi.decode(signature, (bytes32, uint256));
    if (s > 0x7FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF5D576E7357A4501DDFE92F46681B20A0) return address(0);
    return ecrecover(hash, uint8(signature[64]), r, bytes32(s));
}

/// Play money with as much of ERC-20 and EIP-3009 as rails and facilitators use. Whoever deploys
/// it gets a million, and anybody can mint. Its code works at any address.
contract Token {
    string public constant name = "USDC";
    string public constant symbol = "USDC";
    string public constant version = "2";
    uint8 public constant decimals = 6;

    bytes32 constant DOMAIN =
        keccak256("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)");
    bytes32 constant TRANSFER = keccak256(
        "TransferWithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)"
    );

    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(bytes32 => bool)) public authorizationState;
    mapping(address => address) public walletOf;

    event Transfer(address indexed from, address indexed to, uint256 value);
    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);

    constructor() {
        balanceOf[msg.sender] = 1e12;
    }

    function mint(address to, uint256 value) external {
        balanceOf[to] += value;
        emit Transfer(address(0), to, value);
    }

    function makeWallet(address owner) external {
        walletOf[owner] = address(new Wallet(owner));
    }

    function transfer(address to, uint256 value) external returns (bool) {
        // As a token from before Solidity 0.8 fails an `assert`.
        if (to == address(this)) {
            assembly ("memory-safe") { invalid() }
        }
        move(msg.sender, to, value);
        return true;
    }

    /// Two equal transfers in one transaction, as a smart account makes them.
    function transferTwice(address to, uint256 value) external {
        move(msg.sender, to, value);
        move(msg.sender, to, value);
    }

    function DOMAIN_SEPARATOR() public view returns (bytes32) {
        return keccak256(
            abi.encode(DOMAIN, keccak256(bytes(name)), keccak256(bytes(version)), block.chainid, address(this))
        );
    }

    function transferWithAuthorization(
        address from, address to, uint256 value, uint256 validAfter, uint256 validBefore, bytes32 nonce,
        uint8 v, bytes32 r, bytes32 s
    ) external {
        transferWithAuthorization(from, to, value, validAfter, validBefore, nonce, abi.encodePacked(r, s, v));
    }

    // The official facilitator derives its error codes from the wording of these reasons.
    function transferWithAuthorization(
        address from, address to, uint256 value, uint256 validAfter, uint256 validBefore, bytes32 nonce,
        bytes memory signature
    ) public {
        require(block.timestamp > validAfter, "authorization not yet valid");
        require(block.timestamp < validBefore, "authorization expired");
        require(!authorizationState[from][nonce], "authorization used");
        bytes32 message = keccak256(abi.encode(TRANSFER, from, to, value, validAfter, validBefore, nonce));
        require(isSigned(from, keccak256(abi.encodePacked("\x19\x01", DOMAIN_SEPARATOR(), message)), signature), "invalid signature");
        authorizationState[from][nonce] = true;
        emit AuthorizationUsed(from, nonce);
        move(from, to, value);
    }

    function isSigned(address by, bytes32 hash, bytes memory signature) private view returns (bool) {
        if (by.code.length > 0) return Wallet(by).isValidSignature(hash, signature) == Wallet.isValidSignature.selector;
        return by != address(0) && signature.length == 65 && recover(hash, signature) == by;
    }

    function move(address from, address to, uint256 value) private {
        require(balanceOf[from] >= value, "insufficient balance");
        balanceOf[from] -= value;
        balanceOf[to] += value;
        emit Transfer(from, to, value);
    }
}
