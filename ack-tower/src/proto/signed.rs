//! Checks a signature against the keys of a DID document.

use super::document::{Material, Method, Purpose, fragment};
use super::refusal::{Code, Refusal};
use super::{Algorithm, DidDocument, PublicKey};

/// In the refusal of a signature whose key is known, and which is over something else.
pub(crate) const OTHER_CONTENT: &str = "over what was received";

/// What a signature says about its key.
#[derive(Debug, Clone, Copy)]
pub(crate) enum KeyHint<'a> {
    /// A JWT's `kid`. It is a label, and often absent: it only decides which key goes first.
    Label(Option<&'a str>),
    /// An HTTP signature's `keyid`, which must be the thumbprint of the key.
    Thumbprint(&'a str),
}

/// A signature and what it covers, not yet checked.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Signed<'a> {
    pub(crate) message: &'a [u8],
    pub(crate) signature: &'a [u8],
    pub(crate) algorithm: Option<Algorithm>,
    pub(crate) hint: KeyHint<'a>,
}

impl Signed<'_> {
    pub(crate) fn verify(
        &self,
        document: &DidDocument,
        purpose: Purpose,
        max_keys: usize,
    ) -> Result<(), Refusal> {
        let label = match self.hint {
            KeyHint::Label(label) => label.map(|label| fragment(document.id(), label)),
            KeyHint::Thumbprint(_) => None,
        };
        let suitable = || {
            (document.methods().iter()).filter(|m| m.purposes.contains(&purpose) && self.suits(m))
        };
        let is_named = |method: &&Method| label == Some(&method.fragment);
        let ordered = suitable().filter(is_named).chain(suitable().filter(|m| !is_named(m)));
        if ordered.take(max_keys).any(|method| self.is_by(method)) {
            return Ok(());
        }
        let (did, purpose) = (document.id(), purpose.member());
        let detail = match (suitable().count(), self.hint) {
            (0, KeyHint::Thumbprint(_)) => {
                format!("`keyid` is not the thumbprint of a key that {did} lists under `{purpose}`")
            }
            (0, _) => format!("{did} lists no key for this algorithm under `{purpose}`"),
            (count, _) if count > max_keys => {
                format!("none of the first {max_keys} keys of {did} made the signature; send `kid`")
            }
            _ => format!("the signature was not made by a key of {did} {OTHER_CONTENT}"),
        };
        Err(Refusal::new(Code::SignatureInvalid, detail))
    }

    fn suits(&self, method: &Method) -> bool {
        match &method.material {
            Material::Key(key) => self.fits(key),
            Material::Account(_, known) => known.get().map_or_else(
                || self.algorithm.is_none_or(|algorithm| algorithm == Algorithm::Es256k),
                |key| self.fits(key),
            ),
        }
    }

    fn fits(&self, key: &PublicKey) -> bool {
        self.algorithm.is_none_or(|algorithm| algorithm == key.algorithm())
            && !matches!(self.hint, KeyHint::Thumbprint(id) if id != key.thumbprint())
    }

    fn is_by(&self, method: &Method) -> bool {
        match &method.material {
            Material::Key(key) => key.verifies(self.message, self.signature),
            Material::Account(address, known) => match known.get() {
                Some(key) => self.fits(key) && key.verifies(self.message, self.signature),
                None => PublicKey::recover(self.message, self.signature, address)
                    .is_some_and(|key| self.fits(known.get_or_init(|| key))),
            },
        }
    }
}
