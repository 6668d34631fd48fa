//! The `[[owner]]` tables, and a route's `grant`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use ack_axum::grant::{Constraint, GrantLayer, Owner, Owners};
use ack_axum::{Agent, Error};
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::error::SettingsError;
use super::values::TextOr;

/// There may be none, so that the last owner can be unpinned.
pub(super) fn owners(tables: Vec<Spanned<Owner>>) -> Result<Owners, SettingsError> {
    let owners = Owners::new();
    for table in tables {
        if owners.contains(table.get_ref().did()) {
            let cause = "an earlier [[owner]] has this `did`; list all of its `keys` in one";
            return Err(SettingsError::new(table.span(), cause));
        }
        owners.pin(table.into_inner());
    }
    Ok(owners)
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct GrantTable {
    scope: String,
    #[serde(default)]
    single_use: bool,
    max_lifetime_seconds: Option<NonZeroU32>,
    max_intermediate_lifetime_seconds: Option<NonZeroU32>,
    #[serde(default)]
    constraints: BTreeMap<String, ConstraintTable>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct ConstraintTable {
    one_of: Option<Vec<Value>>,
    #[serde(default)]
    upstream_enforces: bool,
    narrowing: Option<Narrowing>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Narrowing {
    Equal,
    #[serde(alias = "at_most")]
    AtMost,
    Subset,
}

/// What a route asks of a grant.
pub(in crate::proxy) struct Granting {
    table: GrantTable,
    constraints: Vec<Constraint>,
    owners: Owners,
}

impl Granting {
    pub(super) fn new(value: &TextOr<GrantTable>, owners: &Owners) -> Result<Self, Error> {
        let table = match value {
            TextOr::Text(scope) => GrantTable { scope: scope.clone(), ..GrantTable::default() },
            TextOr::Table(table) => table.clone(),
        };
        if table.scope.trim().is_empty() {
            return Err(Error::invalid(r#"a `grant` needs a scope, such as "orders:create""#));
        }
        let constraints = table.constraints.iter().map(|(name, table)| table.constraint(name));
        Ok(Self {
            constraints: constraints.collect::<Result<_, _>>()?,
            table,
            owners: owners.clone(),
        })
    }

    pub(super) fn scope(&self) -> &str {
        self.table.scope.trim()
    }

    pub(in crate::proxy) fn is_single_use(&self) -> bool {
        self.table.single_use
    }

    pub(in crate::proxy) fn layer(&self, agent: &Agent) -> GrantLayer {
        let time =
            |seconds: Option<NonZeroU32>| seconds.map(|n| Duration::from_secs(n.get().into()));
        let layer = GrantLayer::new(agent, &self.owners).scope(self.scope());
        let layer = self.constraints.iter().cloned().fold(layer, GrantLayer::constraint);
        let layer =
            time(self.table.max_lifetime_seconds).into_iter().fold(layer, GrantLayer::max_lifetime);
        let longest = time(self.table.max_intermediate_lifetime_seconds);
        longest.into_iter().fold(layer, GrantLayer::max_intermediate_lifetime)
    }
}

impl ConstraintTable {
    fn constraint(&self, name: &str) -> Result<Constraint, Error> {
        let constraint = match (self.one_of.clone(), self.upstream_enforces) {
            (Some(values), false) if !values.is_empty() => {
                Constraint::new(name, move |value, _| values.contains(value))
            }
            (None, true) => Constraint::for_handler(name),
            _ => {
                return Err(Error::invalid(format!(
                    "the constraint {name:?} needs either the values that meet it, in `one_of`, or \
                     `upstream_enforces = true`"
                )));
            }
        };
        Ok(match self.narrowing {
            None | Some(Narrowing::Equal) => constraint,
            Some(Narrowing::AtMost) => constraint.at_most(),
            Some(Narrowing::Subset) => constraint.subset(),
        })
    }
}
