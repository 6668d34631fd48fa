//! A grant with its ancestors.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::link::{reference, wildcard_prefix};
use super::{Constraint, Link};
use crate::proto::error::{Error, quoted};
use crate::proto::freshness::Window;
use crate::proto::{Did, PublicKey, Timestamp, Token};

const MAX_LINKS: usize = 4;
pub(super) const MAX_TEXT_BYTES: usize = 64 << 10;

/// What an owner lets an agent do, with each link from the owner down. It has been read, and
/// nobody has vouched for it.
///
/// It parses from its tokens, in any order, parted by commas or white space.
///
/// ```
/// # use ack_tower::grant::Grant;
/// # fn example(text: &str) -> Result<(), ack_tower::Error> {
/// let grant: Grant = text.parse()?;
/// println!("{} allows {:?}", grant.owner(), grant.leaf().scopes());
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Grant(
    /// From the root down, and never empty.
    Arc<[Link]>,
);

/// How records name a grant: by its owner, and the id of its last link.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct GrantName {
    pub(crate) owner: Did,
    pub(crate) id: String,
}

/// What [`Grant::explain`] found out about one link.
///
/// [`Grant::explain`] has an example.
#[derive(Debug, Clone)]
pub struct Finding {
    is_signature_checked: bool,
    fault: Option<String>,
}

impl Finding {
    /// Whether the signer's key was at hand.
    pub fn is_signature_checked(&self) -> bool {
        self.is_signature_checked
    }

    /// The first rule that the link breaks.
    pub fn fault(&self) -> Option<&str> {
        self.fault.as_deref()
    }
}

impl Grant {
    /// Who gave the first link.
    pub fn owner(&self) -> &Did {
        self.0[0].issuer()
    }

    /// The links, the owner's first.
    pub fn links(&self) -> &[Link] {
        &self.0
    }

    /// The last link, which says what the grant's holder may do.
    pub fn leaf(&self) -> &Link {
        &self.0[self.0.len() - 1]
    }

    /// The tokens, as a file or the `Grant` header holds them.
    pub fn to_text(&self) -> String {
        self.0.iter().rev().map(|link| link.token().as_str()).collect::<Vec<_>>().join(", ")
    }

    /// Judges each link's signature, its dates, and whether it stays within its parent. It fetches
    /// nothing: a signer's key must be among `keys`, in the link, or a did:key.
    ///
    /// This is for people. Whether the owner counts, and what is revoked, only a server knows.
    ///
    /// ```
    /// # use ack_tower::{grant::Grant, proto::Timestamp};
    /// # fn example(grant: Grant, now: Timestamp) {
    /// for (link, finding) in grant.links().iter().zip(grant.explain(now, &[], &[])) {
    ///     println!("{}: {}", link.id(), finding.fault().unwrap_or("no fault found"));
    /// }
    /// # }
    /// ```
    pub fn explain(
        &self,
        now: Timestamp,
        keys: &[PublicKey],
        known: &[Constraint],
    ) -> Vec<Finding> {
        let window = Window { now, skew: Duration::ZERO, lifetime: Duration::ZERO };
        let judge = |(link, parent): (&Link, Option<&Link>)| {
            let given = keys.iter().find(|key| key.thumbprint() == link.signer_key()).cloned();
            // Only a parent can vouch for a key that a link brings along.
            let key = given.or_else(|| {
                parent.map_or(PublicKey::of_did_key(link.issuer()), |_| link.key_at_hand())
            });
            let is_forged = key.as_ref().is_some_and(|key| !link.is_signed_by(key));
            let fault = (is_forged.then(|| "its signature is wrong".to_owned()))
                .or_else(|| parent.and_then(|parent| link.check_under(parent, known).err()))
                .or_else(|| link.check_dates(&window).err());
            Finding { is_signature_checked: key.is_some(), fault }
        };
        self.with_parents().map(judge).collect()
    }

    pub(crate) fn name(&self) -> GrantName {
        GrantName { owner: self.owner().clone(), id: self.leaf().id().to_owned() }
    }

    /// Each link, and the one before it.
    pub(crate) fn with_parents(&self) -> impl Iterator<Item = (&Link, Option<&Link>)> {
        self.0.iter().zip(std::iter::once(None).chain(self.0.iter().map(Some)))
    }

    /// Says which link a rule failed in.
    pub(crate) fn blame(&self, place: usize, why: &str) -> String {
        let id = quoted(self.0.get(place).map_or("", Link::id));
        match self.0.len() {
            1 => format!("the grant {id}: {why}"),
            count => format!("link {} of {count}, {id}: {why}", place + 1),
        }
    }

    /// The grant that `token` makes under `parent`, if it stays within it.
    pub(crate) fn extended(
        parent: Option<&Self>,
        token: Token,
        known: &[Constraint],
    ) -> Result<Self, String> {
        let (link, above) = (Link::read(token)?, parent.map(Self::links).unwrap_or_default());
        let wildcard = link.scopes().iter().find(|word| wildcard_prefix(word).is_some());
        if let Some(word) = wildcard.filter(|_| !link.is_intermediate()) {
            return Err(format!(
                "the scope {} is a wildcard only in an intermediate",
                quoted(word)
            ));
        }
        if let Some(parent) = above.last() {
            link.check_under(parent, known)?;
        }
        if above.len() + usize::from(link.is_intermediate()) >= MAX_LINKS {
            return Err(format!(
                "a chain has at most {MAX_LINKS} links, and ends in no intermediate"
            ));
        }
        Ok(Self(above.iter().cloned().chain([link]).collect()))
    }

    /// The grants that these tokens make, each read alone. An intermediate counts as one only if
    /// nothing here is its child.
    pub(super) fn gather(tokens: impl IntoIterator<Item = Token>) -> Vec<Result<Self, String>> {
        let read = read_all(tokens);
        let is_leaf = |entry: &Entry| entry.link.as_ref().is_ok_and(|link| !link.is_intermediate());
        (read.iter().filter(|entry| is_leaf(entry) || !entry.has_child(&read)))
            .map(|entry| entry.ascend(&read))
            .collect()
    }
}

impl FromStr for Grant {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let wrong = |why: &str| Error::invalid(format!("not a grant: {why}"));
        if text.len() > MAX_TEXT_BYTES {
            return Err(wrong(&format!("it is over {MAX_TEXT_BYTES} bytes")));
        }
        let tokens = text.split(|c: char| c == ',' || c == '\u{feff}' || c.is_whitespace());
        let tokens: Vec<_> = tokens.filter(|token| !token.is_empty()).map(Token::new).collect();
        if !(1..=MAX_LINKS).contains(&tokens.len()) {
            return Err(wrong(&format!("it must have 1 to {MAX_LINKS} tokens")));
        }
        let read = read_all(tokens);
        let ends = read.iter().filter(|entry| !entry.has_child(&read));
        let ends: Result<Vec<_>, _> = ends.map(|entry| entry.ascend(&read)).collect();
        match ends.map_err(|why| wrong(&why))?.as_slice() {
            [grant] => Ok(grant.clone()),
            _ => Err(wrong("its tokens make more than one chain")),
        }
    }
}

/// One of the tokens that came together.
struct Entry {
    reference: String,
    link: Result<Link, String>,
}

fn read_all(tokens: impl IntoIterator<Item = Token>) -> Vec<Entry> {
    let mut read = Vec::<Entry>::new();
    for (token, place) in tokens.into_iter().zip(1..) {
        let reference = reference(&token);
        if read.iter().all(|entry| entry.reference != reference) {
            let link = Link::read(token).map_err(|why| format!("token {place}: {why}"));
            read.push(Entry { reference, link });
        }
    }
    read
}

impl Entry {
    fn has_child(&self, all: &[Self]) -> bool {
        let mut links = all.iter().filter_map(|entry| entry.link.as_ref().ok());
        links.any(|link| link.parent.as_ref() == Some(&self.reference))
    }

    fn ascend(&self, all: &[Self]) -> Result<Grant, String> {
        let mut links = vec![self.link.clone()?];
        while let Some(wanted) = &links[0].parent {
            let id = quoted(links[0].id());
            if links.len() == MAX_LINKS {
                return Err(format!("the chain through {id} has more than {MAX_LINKS} links"));
            }
            let parent = (all.iter().find(|entry| entry.reference == *wanted))
                .ok_or_else(|| format!("the parent of {id} is not among the tokens"))?;
            links.insert(0, parent.link.clone()?);
        }
        Ok(Grant(links.into()))
    }
}
