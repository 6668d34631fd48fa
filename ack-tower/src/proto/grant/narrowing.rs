//! The rules by which a child never has more than its parent.

use super::link::wildcard_prefix;
use super::{Constraint, Link};
use crate::proto::error::quoted;

impl Link {
    /// All but the signature. A changed constraint that is not `known` is left to a server, which
    /// refuses what it does not know.
    pub(crate) fn check_under(&self, parent: &Self, known: &[Constraint]) -> Result<(), String> {
        if !parent.is_intermediate() {
            return Err("its parent is not an intermediate, and so can have no child".into());
        }
        if self.issuer() != parent.subject() {
            return Err(format!("its issuer is not {}, its parent's subject", parent.subject()));
        }
        if self.signer_key() != parent.subject_key() {
            return Err("it is signed by another key than the one that its parent names".into());
        }
        if self.expires_at() > parent.expires_at() {
            return Err(format!("it outlasts its parent, which ends at {}", parent.expires_at()));
        }
        if self.audiences().is_empty() && !parent.audiences().is_empty() {
            return Err("it is for any audience, and its parent is not".into());
        }
        if let Some(other) = self.audiences().iter().find(|name| !parent.allows_audience(name)) {
            return Err(format!("the audience {} is not among its parent's", quoted(other)));
        }
        if let Some(word) = self.scopes().iter().find(|word| !parent.covers(word)) {
            return Err(format!("the scope {} is not within its parent's", quoted(word)));
        }
        for (name, theirs) in parent.constraints() {
            let rule = known.iter().find(|constraint| constraint.name() == name);
            let why = match (self.constraints().get(name), rule) {
                (None, _) => "of its parent is left out",
                (Some(own), Some(rule)) if !rule.is_within(own, theirs) => {
                    "is not as narrow as its parent's"
                }
                _ => continue,
            };
            return Err(format!("the constraint {} {why}", quoted(name)));
        }
        Ok(())
    }

    fn covers(&self, word: &str) -> bool {
        let covers =
            |own: &String| wildcard_prefix(own).map_or(own == word, |p| word.starts_with(p));
        self.scopes().iter().any(covers)
    }
}
