//! A `[[route]]`: what it matches, where it goes, and who may call it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use ack_axum::Trust;
use ack_axum::grant::Owners;
use ack_axum::id::Bots;
use ack_axum::policy::Rego;
use http::Method;
use serde::Deserialize;
use toml::Spanned;

use super::error::{SettingsError, at};
use super::grant::{GrantTable, Granting};
use super::meter::{MeterTable, Metered};
use super::offer::{Market, Offer, Passes};
use super::sale::{Repeats, Sale};
use super::upstream::UpstreamTable;
use super::values::{OneOrMore, Party, TextOr, TrustTable, Verb};
use crate::proxy::path::Pattern;
use crate::proxy::upstream::Upstream;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RouteTable {
    path: Spanned<String>,
    methods: Option<Spanned<OneOrMore<Verb>>>,
    upstream: Option<Spanned<TextOr<UpstreamTable>>>,
    #[serde(default)]
    open: bool,
    trust: Option<Spanned<TextOr<TrustTable>>>,
    anonymous: Option<bool>,
    grant: Option<Spanned<TextOr<GrantTable>>>,
    web_bot_auth: Option<Spanned<OneOrMore<String>>>,
    policy: Option<Spanned<OneOrMore<PathBuf>>>,
    sign_responses: Option<bool>,
    a2a: Option<A2a>,
    allow_unaddressed: Option<bool>,
    price: Option<Spanned<String>>,
    tools: Option<BTreeMap<String, Spanned<String>>>,
    meter: Option<Spanned<MeterTable>>,
    receipt_issuer: Option<Party>,
    description: Option<String>,
    uses: Option<NonZeroU32>,
    period_seconds: Option<NonZeroU32>,
    pass: Option<String>,
    repeats: Option<Repeats>,
    settle_first: Option<bool>,
}

/// What the top of the file says for all routes.
pub(super) struct Defaults {
    pub(super) upstream: Option<Arc<Upstream>>,
    pub(super) trust: Option<Trust>,
    pub(super) owners: Owners,
    pub(super) market: Market,
}

pub(in crate::proxy) struct Route {
    pub(in crate::proxy) path: String,
    pub(in crate::proxy) pattern: Pattern,
    /// None stands for all.
    pub(in crate::proxy) methods: Vec<Method>,
    pub(in crate::proxy) upstream: Arc<Upstream>,
    /// An open route has none.
    pub(in crate::proxy) callers: Option<Callers>,
    pub(in crate::proxy) a2a: Option<A2a>,
    pub(in crate::proxy) sale: Sale,
    pub(in crate::proxy) repeats: Option<Repeats>,
    pub(in crate::proxy) settles_first: bool,
    pub(super) summary: String,
}

pub(in crate::proxy) struct Callers {
    pub(in crate::proxy) trust: Trust,
    pub(in crate::proxy) grant: Option<Granting>,
    pub(in crate::proxy) policy: Option<Rego>,
    pub(in crate::proxy) bots: Option<Bots>,
    pub(in crate::proxy) may_be_anonymous: bool,
    pub(in crate::proxy) allows_unaddressed: bool,
    pub(in crate::proxy) signs_responses: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::proxy) enum A2a {
    #[serde(alias = "jsonrpc", alias = "JSONRPC", alias = "JSON-RPC", alias = "json_rpc")]
    JsonRpc,
    #[serde(alias = "REST", alias = "HTTP+JSON")]
    Rest,
}

impl Route {
    pub(super) fn new(
        table: &Spanned<RouteTable>,
        defaults: &Defaults,
        earlier: &[Self],
        passes: &mut Passes,
    ) -> Result<Self, SettingsError> {
        at(table, RouteTable::check_keys)?;
        let (wrong, table) = (|cause| SettingsError::new(table.span(), cause), table.get_ref());
        let methods = table.methods.iter().map(|list| at(list, OneOrMore::at_least_one));
        let methods = methods.collect::<Result<Vec<_>, _>>()?.concat();
        let methods: Vec<_> = methods.into_iter().map(|verb| verb.0).collect();
        let pattern = at(&table.path, |path| table.pattern(path.trim(), &methods, earlier))?;
        let upstream = table.upstream.as_ref().map(|own| at(own, TextOr::upstream)).transpose()?;
        let upstream = upstream.or(defaults.upstream.clone());
        let upstream =
            upstream.ok_or_else(|| wrong("neither the route nor the file has an `upstream`"))?;
        let trust = table.trust.as_ref().map(|own| at(own, TextOr::trust)).transpose()?;
        let callers = match trust.or(defaults.trust.clone()) {
            _ if table.open => None,
            Some(trust) => Some(table.callers(trust, &defaults.owners)?),
            None => return Err(wrong(r#"say whom the route serves, as with `trust = "any"`"#)),
        };
        let (sale, cost) = table.sale(&defaults.market, passes)?;
        let path = table.path.get_ref().trim().to_owned();
        let verbs = methods.iter().map(Method::as_str).collect::<Vec<_>>().join(",");
        let who = match &callers {
            Some(Callers { may_be_anonymous: false, bots: None, .. }) => "trusted callers",
            Some(Callers { may_be_anonymous: false, .. }) => "trusted callers and bots",
            _ => "anybody",
        };
        let verbs = if verbs.is_empty() { "*" } else { &verbs };
        let grant = callers.as_ref().and_then(|callers| callers.grant.as_ref());
        let grant = grant.map(|it| format!(" with a grant of {}", it.scope())).unwrap_or_default();
        let summary = format!("{verbs} {path} -> {}: {cost}, for {who}{grant}", upstream.url);
        let (a2a, repeats, settles_first) =
            (table.a2a, table.repeats, table.settle_first == Some(true));
        Ok(Self {
            path,
            pattern,
            methods,
            upstream,
            callers,
            a2a,
            sale,
            repeats,
            settles_first,
            summary,
        })
    }

    /// The path without a final `/*`.
    pub(in crate::proxy) fn base_path(&self) -> &str {
        self.path.strip_suffix("/*").unwrap_or(&self.path)
    }
}

impl RouteTable {
    /// Refuses keys that contradict each other, or that would have no effect.
    fn check_keys(&self) -> Result<(), &'static str> {
        let is_free = |price: &Spanned<String>| Offer::is_free(price.get_ref());
        let has_price = self.price.as_ref().is_some_and(|price| !is_free(price));
        let (has_tools, has_meter) = (self.tools.is_some(), self.meter.is_some());
        let is_sold = has_price || has_tools || has_meter;
        let is_pass = self.uses.is_some() || self.period_seconds.is_some();
        let has_terms = self.receipt_issuer.is_some() || self.description.is_some();
        let has_check = self.trust.is_some() || self.policy.is_some() || self.a2a.is_some();
        let has_option = self.anonymous.or(self.sign_responses).is_some();
        let mistakes = [
            (
                self.grant.is_some() && (self.open || self.anonymous == Some(true)),
                "a `grant` is for a caller with an identity, so not for an `open` route or with \
                 `anonymous`",
            ),
            (
                self.open && (is_sold || has_check || has_option),
                "an `open` route checks and charges nothing; to sell to callers without an \
                 identity, write `anonymous = true` in its place",
            ),
            (
                !self.open && !is_sold && self.price.is_none(),
                r#"the route needs a `price`, `meter` or `tools`; or say `price = "free"` for trusted callers, or `open = true` for anybody"#,
            ),
            (
                has_tools && (self.price.is_some() || has_meter || self.a2a.is_some()),
                r#"`tools` stands without `price`, `meter` and `a2a`; the tool "*" prices all others"#,
            ),
            (
                has_meter
                    && (self.price.is_some() || self.anonymous == Some(true))
                    && !(has_price && self.anonymous == Some(true)),
                "beside a `meter`, `anonymous = true` and a `price` go together: it is what a \
                 caller without an identity pays for each call",
            ),
            (
                self.uses.is_some() && self.period_seconds.is_some(),
                "a pass has `uses` or `period_seconds`, not both",
            ),
            (
                is_pass && (has_meter || !is_sold),
                "a pass needs a `price` or `tools`, and no `meter`",
            ),
            (self.pass.is_some() && !is_pass, "`pass` needs `uses` or `period_seconds`"),
            (
                (has_terms || self.repeats.is_some()) && !is_sold,
                "`receipt_issuer`, `description` and `repeats` are for a route that costs something",
            ),
            (
                self.settle_first.is_some() && (has_meter || !is_sold),
                "`settle_first` is for a route that costs something, with no `meter`",
            ),
            (
                self.web_bot_auth.is_some() && (self.open || self.a2a.is_some()),
                r#"`web_bot_auth` stands without `open` and `a2a`; to serve anybody and know the bots, write `price = "free"` and `anonymous = true`"#,
            ),
            (
                self.web_bot_auth.is_some() && is_sold && self.anonymous != Some(true),
                "a bot has no identity to buy with, so it needs `anonymous = true` here",
            ),
            (
                self.allow_unaddressed.is_some() && self.a2a.is_none(),
                "`allow_unaddressed` is for `a2a`",
            ),
        ];
        mistakes.into_iter().find(|(is_made, _)| *is_made).map_or(Ok(()), |(_, cause)| Err(cause))
    }

    fn pattern(
        &self,
        path: &str,
        methods: &[Method],
        earlier: &[Route],
    ) -> Result<Pattern, String> {
        let pattern = Pattern::parse(path)?;
        let fits_a2a = |a2a| {
            let is_plain = path.is_ascii() && !path.contains(['{', ' ']);
            is_plain && path.ends_with('*') == (a2a == A2a::Rest)
        };
        if !self.a2a.is_none_or(fits_a2a) {
            return Err(
                "A2A's JSON-RPC has a path such as /a2a, and its REST one such as /a2a/*".into()
            );
        }
        // Servers answer HEAD with the handler of GET, so the two are one.
        let as_served =
            |method: &Method| if method == Method::HEAD { Method::GET } else { method.clone() };
        for other in earlier {
            if other.pattern.is_respelling_of(&pattern) {
                return Err(format!(
                    "some servers take this path for {}; spell them alike",
                    other.path
                ));
            }
            let has = |method| other.methods.iter().any(|m| as_served(m) == as_served(method));
            let both_have_all = methods.is_empty() && other.methods.is_empty();
            if other.pattern == pattern && (both_have_all || methods.iter().any(has)) {
                return Err(format!("an earlier route has {} with the same method", other.path));
            }
        }
        if methods.contains(&Method::HEAD) && !methods.contains(&Method::GET) {
            return Err("HEAD goes with GET, since servers answer both with one handler".into());
        }
        Ok(pattern)
    }

    fn callers(&self, trust: Trust, owners: &Owners) -> Result<Callers, SettingsError> {
        let open = |files: &OneOrMore<PathBuf>| Rego::open_all(files.at_least_one()?);
        Ok(Callers {
            trust,
            grant: self
                .grant
                .as_ref()
                .map(|it| at(it, |it| Granting::new(it, owners)))
                .transpose()?,
            policy: self.policy.as_ref().map(|files| at(files, open)).transpose()?,
            bots: self.web_bot_auth.as_ref().map(|list| at(list, OneOrMore::bots)).transpose()?,
            may_be_anonymous: self.anonymous == Some(true),
            allows_unaddressed: self.allow_unaddressed == Some(true),
            signs_responses: self.sign_responses == Some(true),
        })
    }

    /// How the route is paid for, and the same in words.
    fn sale(&self, market: &Market, passes: &mut Passes) -> Result<(Sale, String), SettingsError> {
        let offer = Offer {
            market,
            receipt_issuer: self.receipt_issuer.as_ref(),
            description: self.description.as_deref(),
            uses: self.uses,
            period_seconds: self.period_seconds,
            pass: self.pass.as_deref(),
        };
        for amount in self.price.iter().chain(self.tools.iter().flat_map(BTreeMap::values)) {
            at(amount, |amount| passes.add(&offer, amount))?;
        }
        let price = |amount: &Spanned<String>| at(amount, |amount| offer.price(amount));
        let amount = self.price.as_ref().filter(|amount| !Offer::is_free(amount.get_ref()));
        Ok(match (&self.tools, &self.meter, amount) {
            (Some(tools), ..) => {
                let prices = tools.iter().map(|(name, amount)| Ok((name.clone(), price(amount)?)));
                let prices = Arc::new(prices.collect::<Result<_, SettingsError>>()?);
                (Sale::Tools(prices), "by the tool".into())
            }
            (_, Some(meter), _) => {
                let metered = Metered::new(meter, &offer, amount.map(price).transpose()?)?;
                (Sale::Meter(metered), "metered".into())
            }
            (.., Some(amount)) => (Sale::Price(price(amount)?), offer.describe(amount.get_ref())),
            _ => (Sale::Free, "free".into()),
        })
    }
}
