//! Revoking a credential that was issued after the backup which the database comes from.

use ack_axum::proto::{Did, Token};
use uuid::Uuid;

use super::IdentityProvider;
use crate::Error;
use crate::roster::credentials;

impl IdentityProvider {
    /// As [`revoke_as`](Self::revoke_as), for one who shows the credential. The provider itself
    /// needs no proof that it signed it.
    pub(crate) async fn revoke_shown(&self, by: Option<&Did>, token: &Token) -> Result<(), Error> {
        let (register, us) = (&self.register, &self.register.agent);
        let claims = token.unverified_claims().unwrap_or_default();
        let parties =
            [&claims["iss"], &claims["sub"], &claims["vc"]["credentialSubject"]["controller"]];
        let parties = parties.map(|did| did.as_str()?.parse::<Did>().ok());
        let id = claims["jti"].as_str().and_then(|id| Uuid::try_parse(id).ok());
        let ([Some(issuer), Some(agent), Some(owner)], Some(id)) = (parties, id) else {
            return Err(register.not_found());
        };
        let may_revoke = match by {
            _ if issuer != *us.did() => false,
            Some(by) => {
                [&agent, &owner].contains(&by)
                    && us.verify_credential(token, &[issuer]).await.is_ok()
            }
            None => true,
        };
        if !may_revoke {
            return Err(register.not_found());
        }
        register.revoke_forgotten(token, &credentials::terms(&agent), &[&agent, &owner]).await?;
        self.revoke_as(by, &id.to_string()).await
    }
}
