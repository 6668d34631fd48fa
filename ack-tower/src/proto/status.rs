//! Bitstring Status Lists, by which an issuer revokes.

use std::fmt;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::{GzDecoder, ZlibDecoder};
use flate2::write::{GzEncoder, ZlibEncoder};
use url::{Position, Url};

use super::encoding::{base64, base64url, from_any_base64};
use super::error::{Error, ErrorKind};
use super::json::{self, Object};
use super::jwt::{STATUS_LIST as TYPE, is_bare_status_list};
use super::refusal::Refusal;
use super::status_entry::{has_one_bit, list_url};
use super::vc::{self, Envelope};
use super::{Timestamp, Token};

/// The W3C's least size, which hides one holder among many.
const MIN_BYTES: usize = 16 * 1024;
const MAX_BYTES: usize = 16 * 1024 * 1024;

/// How a list's bits are written. Both forms are read.
///
/// ```
/// # use ack_tower::{Agent, proto::{StatusEncoding, StatusList}};
/// # async fn example(issuer: Agent) -> Result<(), ack_tower::BoxError> {
/// let (url, hour) = ("https://id.example/status/1", std::time::Duration::from_secs(3600));
/// let json = issuer.issue_status_list(url, &StatusList::new(), StatusEncoding::Sdk, hour).await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum StatusEncoding {
    /// The W3C's: `u`, then base64url of gzip. The TypeScript SDK cannot read it.
    W3c,
    /// The TypeScript SDK's: padded base64 of zlib.
    Sdk,
}

/// Which of an issuer's credentials are revoked.
///
/// ```
/// # use ack_tower::proto::StatusList;
/// let mut list = StatusList::new();
/// list.revoke(9)?;
/// assert_eq!((list.is_revoked(9), list.is_revoked(10)), (Some(true), Some(false)));
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct StatusList(Vec<u8>);

impl Default for StatusList {
    fn default() -> Self {
        Self::new()
    }
}

impl StatusList {
    /// A list of 131,072 entries, none revoked.
    pub fn new() -> Self {
        Self(vec![0; MIN_BYTES])
    }

    /// Grows the list to hold `index`. Verifiers refuse a credential that lies past the end.
    pub fn reserve(&mut self, index: u64) -> Result<(), Error> {
        let byte = (usize::try_from(index / 8).ok().filter(|byte| *byte < MAX_BYTES))
            .ok_or_else(|| Error::invalid(format!("a status list has no index {index}")))?;
        self.0.resize(self.0.len().max((byte + 1).next_multiple_of(MIN_BYTES)), 0);
        Ok(())
    }

    /// Revokes the credential at `index`.
    pub fn revoke(&mut self, index: u64) -> Result<(), Error> {
        self.reserve(index)?;
        self.0[(index / 8) as usize] |= 0x80 >> (index % 8);
        Ok(())
    }

    /// Whether `index` is revoked. `None` past the end.
    pub fn is_revoked(&self, index: u64) -> Option<bool> {
        Some(self.0.get(usize::try_from(index / 8).ok()?)? & (0x80 >> (index % 8)) != 0)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn decode(text: &str, max_bytes: usize) -> Result<Self, Refusal> {
        let wrong = |why: &str| Refusal::proof_invalid(format!("its `encodedList` {why}"));
        let packed = from_any_base64(text.strip_prefix('u').unwrap_or(text))
            .ok_or_else(|| wrong("is not base64"))?;
        let reader: Box<dyn Read> = match packed.as_slice() {
            gzip @ [0x1f, 0x8b, ..] => Box::new(GzDecoder::new(gzip)),
            zlib => Box::new(ZlibDecoder::new(zlib)),
        };
        let mut bits = Vec::new();
        (reader.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bits))
            .map_err(|_| wrong("is neither gzip nor zlib"))?;
        if bits.len() > max_bytes {
            return Err(wrong(&format!("inflates past {max_bytes} bytes")));
        }
        bits.shrink_to_fit();
        Ok(Self(bits))
    }

    fn encode(&self, encoding: StatusEncoding) -> std::io::Result<String> {
        Ok(match encoding {
            StatusEncoding::W3c => {
                let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
                gzip.write_all(&self.0)?;
                format!("u{}", base64url(gzip.finish()?))
            }
            StatusEncoding::Sdk => {
                let mut zlib = ZlibEncoder::new(Vec::new(), Compression::default());
                zlib.write_all(&self.0)?;
                base64(zlib.finish()?)
            }
        })
    }

    pub(crate) fn claims(
        &self,
        url: &str,
        encoding: StatusEncoding,
        (now, expires_at): (Timestamp, Timestamp),
    ) -> Result<Object, Error> {
        let url = list_url(url)?;
        let encoded = (self.encode(encoding)).map_err(|e| {
            Error::new(ErrorKind::Io, "cannot compress the status list").caused_by(e)
        })?;
        let subject = json::object([
            ("type", Some("BitstringStatusList".into())),
            ("statusPurpose", Some("revocation".into())),
            ("encodedList", Some(encoded.into())),
        ]);
        let id = Some(url.to_string());
        let envelope = Envelope { id, expires_at: Some(expires_at), status: None };
        Ok(envelope.claims(TYPE, &format!("{url}#list"), subject, now))
    }

    /// Reads what `url` served, a JWT, or the SDK's or the W3C's JSON around one. The list stays
    /// packed until the signature has been checked.
    pub(crate) fn read_credential(body: &[u8], url: &Url) -> Result<vc::Credential, Refusal> {
        let token = match json::parse(body) {
            Ok(json) => vc::unwrap(&json).or_else(|| {
                json["id"].as_str()?.strip_prefix("data:application/vc+jwt,").map(Token::new)
            }),
            Err(_) => std::str::from_utf8(body).ok().map(Token::new),
        };
        let token = token.ok_or_else(|| Refusal::proof_invalid("it is not signed"))?;
        // The cause could quote what the host answered.
        let list = vc::Credential::parse(token, TYPE)
            .map_err(|_| Refusal::proof_invalid(format!("it is not a signed {TYPE}")))?;
        if !is_list_at(&list, url) {
            return Err(Refusal::proof_invalid("its `id` is not its URL"));
        }
        if !list.subject().get("statusPurpose").lists("revocation") || !has_one_bit(list.subject())
        {
            return Err(Refusal::proof_invalid("it is not a one-bit list for revocation"));
        }
        Ok(list)
    }
}

/// Keeps one list of an issuer from passing for another. In 2.0 a list need not have an `id`, and
/// is then held only to a URL that its subject has.
fn is_list_at(list: &vc::Credential, url: &Url) -> bool {
    match &list.id {
        Some(id) => Url::parse(id).is_ok_and(|id| id == *url),
        None if is_bare_status_list(list.jwt.claims()) => {
            let subject = list.subject_id.as_deref().and_then(|id| list_url(id).ok());
            subject.is_none_or(|it| it[..Position::AfterQuery] == url[..Position::AfterQuery])
        }
        None => false,
    }
}

impl fmt::Debug for StatusList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StatusList({} entries)", self.0.len() * 8)
    }
}
