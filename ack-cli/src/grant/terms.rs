//! The flags that say what a grant allows.

use std::time::Duration;

use ack_axum::grant::{Allowance, Link, NewGrant};
use ack_axum::inspect::request_keys;
use ack_axum::proto::{Did, Money};
use serde_json::Value;

use crate::failure::Failure;
use crate::party;

#[derive(clap::Args)]
pub(super) struct Terms {
    /// The DID or URL of the agent that gets the grant
    #[arg(value_parser = party::did)]
    subject: Did,
    /// The thumbprint of the key with which it signs [default: the one in its DID document]
    #[arg(long, value_name = "THUMBPRINT", allow_hyphen_values = true)]
    subject_key: Option<String>,
    /// The URL or DID of the server that it is for. With --delegable it can be repeated
    #[arg(long, value_name = "URL")]
    audience: Vec<String>,
    /// What it allows, in the server's words. It can be repeated
    #[arg(long, value_name = "WORDS")]
    scope: Vec<String>,
    /// A limit that the server knows, such as region=eu. A value that is JSON counts as JSON
    #[arg(long, value_name = "NAME=VALUE", value_parser = constraint)]
    constraint: Vec<(String, Value)>,
    /// How long it lasts. By default, servers take a day at most, or 90 days if it is delegable
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    minutes: u32,
    /// Let the agent pass parts of it on, to workers
    #[arg(long)]
    delegable: bool,
    /// Make it an allowance, charged to your account at the payment service with this URL or DID
    #[arg(long, value_name = "URL", value_parser = party::did, help_heading = "Allowance")]
    #[arg(conflicts_with_all = ["audience", "scope", "constraint"])]
    wallet: Option<Did>,
    /// The most that the agent and its workers spend together, such as "20 USD"
    #[arg(long, value_name = "AMOUNT", value_parser = Money::from_input, help_heading = "Allowance")]
    max_total: Option<Money>,
    /// The most in one payment
    #[arg(long, value_name = "AMOUNT", value_parser = Money::from_input, help_heading = "Allowance")]
    max_payment: Option<Money>,
    /// Pay only this recipient. It can be repeated
    #[arg(long, value_name = "DID", value_parser = party::did, help_heading = "Allowance")]
    payee: Vec<Did>,
}

fn constraint(text: &str) -> Result<(String, Value), &'static str> {
    let parts = text.split_once('=').filter(|(name, _)| !name.trim().is_empty());
    let (name, value) = parts.ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().into(), serde_json::from_str(value).unwrap_or_else(|_| value.trim().into())))
}

impl Terms {
    fn limits_money(&self) -> bool {
        self.max_total.is_some() || self.max_payment.is_some() || !self.payee.is_empty()
    }

    /// For a grant that has no parent to fill in what is left out.
    pub(super) fn check_whole(&self) -> Result<(), Failure> {
        Err(Failure::usage(match &self.wallet {
            Some(_) if self.max_total.is_none() => "an allowance needs --max-total",
            None if self.limits_money() => "an allowance needs --wallet, the payment service",
            None if self.scope.is_empty() || (self.audience.is_empty() && !self.delegable) => {
                "give --audience and --scope, or for an allowance --wallet and --max-total"
            }
            _ => return Ok(()),
        }))
    }

    pub(super) fn check_under(&self, parent: &Link) -> Result<(), Failure> {
        if self.limits_money() && self.wallet.is_none() && !Allowance::is(parent) {
            return Err(Failure::usage(
                "the grant is no allowance, so no service counts its money",
            ));
        }
        Ok(())
    }

    pub(super) async fn new_grant(&self) -> Result<NewGrant, Failure> {
        let mut grant = NewGrant::to_thumbprint(&self.subject, &self.subject_key().await?)
            .lifetime(Duration::from_secs(u64::from(self.minutes) * 60));
        grant = self.audience.iter().fold(grant, NewGrant::audience);
        grant = self.scope.iter().fold(grant, NewGrant::scope);
        for (name, value) in &self.constraint {
            grant = grant.constraint(name, value.clone());
        }
        if let Some(service) = &self.wallet {
            grant = grant.audience(service).scope(Allowance::SCOPE);
        }
        grant = self.max_total.iter().fold(grant, NewGrant::max_total);
        grant = self.max_payment.iter().fold(grant, NewGrant::max_payment);
        if !self.payee.is_empty() {
            grant = grant.payees(&self.payee);
        }
        Ok(if self.delegable { grant.intermediate() } else { grant })
    }

    async fn subject_key(&self) -> Result<String, Failure> {
        if let Some(thumbprint) = &self.subject_key {
            return Ok(thumbprint.clone());
        }
        let onlooker = party::build(party::onlooker()?, party::is_local(&self.subject))?;
        match request_keys(&onlooker, &self.subject).await?.as_slice() {
            [key] => Ok(key.thumbprint().to_owned()),
            keys => Err(Failure::usage(format_args!(
                "{} publishes {} keys; name the one with which it signs, with --subject-key {}",
                self.subject,
                keys.len(),
                keys.iter().map(|key| key.thumbprint()).collect::<Vec<_>>().join(" or "),
            ))),
        }
    }
}
