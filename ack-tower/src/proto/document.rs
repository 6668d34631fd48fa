//! DID documents: which keys speak for a DID, and for what.

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::encoding::{from_any_base64, from_base58};
use super::error::Error;
use super::json::one_or_many;
use super::{Algorithm, Did, PublicKey};

/// Parsing a key costs as much as a signature, so a document may list only this many.
const MAX_METHODS: usize = 100;

/// What a key may be used for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Handshakes, messages and HTTP signatures.
    Authentication,
    /// Credentials, status lists, quotes and receipts.
    Assertion,
}

impl Purpose {
    pub(crate) fn member(self) -> &'static str {
        match self {
            Self::Authentication => "authentication",
            Self::Assertion => "assertionMethod",
        }
    }
}

/// A DID document, with its keys parsed. Keys of kinds that are not supported are left out.
///
/// ```
/// # use ack_tower::{Agent};
/// # async fn example(agent: Agent) -> Result<(), ack_tower::BoxError> {
/// let document = agent.resolve(&"did:web:bank.example".parse()?).await?;
/// println!("its card is at {:?}", document.service("AgentCard"));
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct DidDocument(Arc<Parsed>);

#[derive(Debug)]
struct Parsed {
    id: Did,
    controllers: Vec<String>,
    methods: Vec<Method>,
    services: Vec<(String, String)>,
    /// Kept as text, which is many times smaller than a tree.
    json: String,
}

#[derive(Debug)]
pub(crate) struct Method {
    pub(crate) fragment: String,
    pub(crate) purposes: Vec<Purpose>,
    pub(crate) material: Material,
}

#[derive(Debug)]
pub(crate) enum Material {
    Key(PublicKey),
    /// An Ethereum address, and its key once a signature has revealed it.
    Account([u8; 20], OnceLock<PublicKey>),
}

impl Method {
    pub(crate) fn is_for(&self, key: &PublicKey) -> bool {
        match &self.material {
            Material::Key(own) => own == key,
            Material::Account(address, _) => key.ethereum_address() == Some(*address),
        }
    }
}

impl DidDocument {
    /// Reads a document.
    pub fn from_json(json: &Value) -> Result<Self, Error> {
        let id: Did = (json["id"].as_str().and_then(|id| id.parse().ok()))
            .ok_or_else(|| Error::invalid("the DID document's `id` is not a DID"))?;
        let controllers = (one_or_many(json.get("controller")).iter())
            .map(|did| did.as_str().map(str::to_owned))
            .collect::<Option<_>>()
            .ok_or_else(|| Error::invalid("the DID document's `controller` is not text"))?;
        let (methods, services) = (methods(&id, json)?, services(json));
        Ok(Self(Arc::new(Parsed { id, controllers, methods, services, json: json.to_string() })))
    }

    /// The document of a did:key or did:pkh, which needs no lookup. `None` for other methods.
    pub(crate) fn derive(did: &Did) -> Option<Result<Self, Error>> {
        let id = did.specific_id();
        let (name, kind, member, value) = match did.method() {
            "key" => (id, "Multikey", "publicKeyMultibase", id),
            "pkh" => (
                "blockchainAccountId",
                "BlockchainVerificationMethod2021",
                "blockchainAccountId",
                id,
            ),
            _ => return None,
        };
        let prefixed = || PublicKey::from_multicodec(&multibase(id)?);
        let method = json!({"id": format!("{did}#{name}"), "type": kind, member: value});
        let document = Self::from_json(&Self::listing(did, vec![method])).ok().filter(|document| {
            !document.methods().is_empty() && (did.method() == "pkh" || prefixed().is_some())
        });
        Some(document.ok_or_else(|| Error::invalid(format!("{did} holds no usable key"))))
    }

    /// The document of a did:jwks.
    pub(crate) fn from_jwks(did: &Did, jwks: &Value) -> Result<Self, Error> {
        let keys = jwks["keys"].as_array().ok_or_else(|| Error::invalid("not a JWK set"))?;
        let methods = keys.iter().enumerate().map(|(index, jwk)| {
            let name = jwk["kid"].as_str().map_or_else(|| format!("key-{index}"), str::to_owned);
            json!({"id": format!("{did}#{name}"), "type": "JsonWebKey", "publicKeyJwk": jwk})
        });
        Self::from_json(&Self::listing(did, methods.collect()))
    }

    /// The JSON of a document that lists each of `methods` for both purposes.
    pub(crate) fn listing(did: &Did, mut methods: Vec<Value>) -> Value {
        let ids: Vec<_> = methods.iter().map(|method| method["id"].clone()).collect();
        for method in &mut methods {
            method["controller"] = did.as_str().into();
        }
        json!({
            "@context": ["https://www.w3.org/ns/did/v1"],
            "id": did,
            "verificationMethod": methods,
            "authentication": ids,
            "assertionMethod": ids,
        })
    }

    /// The DID that the document describes.
    pub fn id(&self) -> &Did {
        &self.0.id
    }

    /// The URL of the first service of this type, such as `AgentCard`.
    pub fn service(&self, kind: &str) -> Option<&str> {
        self.0.services.iter().find(|(known, _)| known == kind).map(|(_, url)| url.as_str())
    }

    /// The document as JSON.
    pub fn to_json(&self) -> Value {
        serde_json::from_str(&self.0.json).unwrap_or_default()
    }

    /// Whether the document leaves room for `controller`: it names it, or nobody but itself.
    pub(crate) fn allows_controller(&self, controller: &Did) -> bool {
        let named = || self.0.controllers.iter().map(|did| did.parse::<Did>().ok());
        named().all(|did| did.as_ref() == Some(self.id()))
            || named().any(|did| did.as_ref() == Some(controller) && controller != self.id())
    }

    pub(crate) fn methods(&self) -> &[Method] {
        &self.0.methods
    }

    /// About how many bytes the document holds on to.
    pub(crate) fn weight(&self) -> usize {
        let services = self.0.services.iter().map(|(kind, url)| 48 + kind.len() + url.len());
        let strings = services.sum::<usize>() + 32 * self.0.controllers.len();
        2 * self.0.json.len() + strings + 1024 * self.0.methods.len()
    }
}

/// The name of a method of `did`'s own document: `key-1` for `#key-1` and for `did#key-1`.
pub(crate) fn fragment<'a>(did: &Did, id: &'a str) -> &'a str {
    match id.split_once('#') {
        Some(("", name)) => name,
        Some((base, name))
            if base == did.as_str() || base.parse().is_ok_and(|b: Did| b == *did) =>
        {
            name
        }
        _ => id,
    }
}

fn methods(did: &Did, json: &Value) -> Result<Vec<Method>, Error> {
    const PURPOSES: [Purpose; 2] = [Purpose::Authentication, Purpose::Assertion];
    let name = |id: &Value| id.as_str().map(|id| fragment(did, id).to_owned());
    let lists = PURPOSES.map(|purpose| one_or_many(json.get(purpose.member())));
    let shared = one_or_many(json.get("verificationMethod").or(json.get("publicKey")));
    if lists.iter().chain([&shared]).any(|list| list.len() > MAX_METHODS) {
        return Err(Error::invalid(format!("the DID document lists over {MAX_METHODS} keys")));
    }

    let references = lists.map(|list| list.iter().filter_map(name).collect::<Vec<_>>());
    let referenced = shared.iter().map(|method| {
        let id = name(&method["id"]).unwrap_or_default();
        let under = PURPOSES.into_iter().zip(&references).filter(|(_, ids)| ids.contains(&id));
        (method, under.map(|(purpose, _)| purpose).collect::<Vec<_>>())
    });
    let embedded = PURPOSES.into_iter().zip(lists).flat_map(|(purpose, list)| {
        list.iter().filter(|entry| entry.is_object()).map(move |method| (method, vec![purpose]))
    });
    let listed = referenced.chain(embedded).filter(|(_, purposes)| !purposes.is_empty());
    let mut methods = Vec::new();
    for (method, purposes) in listed {
        let fragment = name(&method["id"]).unwrap_or_default();
        methods.extend(material(method).into_iter().map(|material| Method {
            fragment: fragment.clone(),
            purposes: purposes.clone(),
            material,
        }));
    }
    Ok(methods)
}

fn multibase(text: &str) -> Option<Vec<u8>> {
    match text.split_at_checked(1)? {
        ("z", rest) => from_base58(rest),
        ("u" | "U" | "m" | "M", rest) => from_any_base64(rest),
        ("f" | "F", rest) => hex::decode(rest).ok(),
        _ => None,
    }
}

/// The keys that a verification method can mean: a bare point may lie on either EC curve.
fn material(method: &Value) -> Vec<Material> {
    let text = |name: &str| method[name].as_str();
    if let Some(jwk) = method.get("publicKeyJwk") {
        let signs = jwk.get("use").is_none_or(|usage| usage == "sig")
            && (jwk["key_ops"].as_array())
                .is_none_or(|ops| ops.iter().any(|op| op == "verify" || op == "sign"));
        return PublicKey::from_jwk(jwk).into_iter().filter(|_| signs).map(Material::Key).collect();
    }
    let bytes = (text("publicKeyMultibase").and_then(multibase))
        .or_else(|| from_base58(text("publicKeyBase58")?))
        .or_else(|| hex::decode(text("publicKeyHex")?.trim_start_matches("0x")).ok())
        .or_else(|| from_any_base64(text("publicKeyBase64")?));
    let Some(bytes) = bytes else {
        return text("blockchainAccountId").and_then(account).into_iter().collect();
    };
    let kind = text("type").unwrap_or_default().to_ascii_lowercase();
    let curves: &[Algorithm] = match kind.as_str() {
        "multikey" => &Algorithm::ALL,
        kind if kind.starts_with("ed25519") => &[Algorithm::EdDsa],
        kind if kind.contains("secp256k1") => &[Algorithm::Es256k],
        kind if kind.contains("secp256r1") || kind.starts_with("p256") => &[Algorithm::Es256],
        _ => &[],
    };
    let bare = curves.iter().filter_map(|curve| PublicKey::from_bytes(*curve, &bytes).ok());
    PublicKey::from_multicodec(&bytes).into_iter().chain(bare).map(Material::Key).collect()
}

/// Reads a CAIP-10 account.
fn account(id: &str) -> Option<Material> {
    match *id.splitn(3, ':').collect::<Vec<_>>() {
        ["eip155", chain, address] if chain.parse::<u64>().is_ok() => {
            let address = hex::decode(address.strip_prefix("0x")?).ok()?.try_into().ok()?;
            Some(Material::Account(address, OnceLock::new()))
        }
        ["solana", chain, address] if !chain.is_empty() => {
            PublicKey::from_bytes(Algorithm::EdDsa, &from_base58(address)?).ok().map(Material::Key)
        }
        _ => None,
    }
}

fn services(json: &Value) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for service in one_or_many(json.get("service")) {
        let endpoint = one_or_many(service.get("serviceEndpoint")).first().and_then(Value::as_str);
        let kinds = one_or_many(service.get("type")).iter().filter_map(Value::as_str).take(4);
        found.extend(kinds.filter_map(|kind| Some((kind.to_owned(), endpoint?.to_owned()))));
    }
    found
}
