//! No chain gives a child more than its parent.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::link::reference;
use super::{Constraint, Grant, Link};
use crate::proto::encoding::base64url;
use crate::proto::{Timestamp, Token};

const PATTERNS: [&str; 8] = ["*", "a:*", "a:b:*", "a", "a:b", "a:b:c", "ab:c", "a*"];
/// What a route could ask for. No wildcard above is mistaken for the words that it covers here.
const WORDS: [&str; 9] = ["a", "a:b", "a:b:c", "ab:c", "a*", "a:z", "a:b:z", "az", "z"];
const SERVERS: [&str; 3] = ["https://a.example", "https://b.example", "https://never.example"];

#[derive(Debug, Clone)]
struct Terms {
    scopes: Vec<&'static str>,
    servers: Vec<&'static str>,
    end: u64,
    most: Option<u64>,
    payees: Option<Vec<u64>>,
}

/// One thing that a holder could try: a scope, a server, a time, an amount and a payee.
type Act = (&'static str, &'static str, u64, u64, u64);

impl Terms {
    /// The meaning of the terms, spelled out without the code that is tested.
    fn acts(&self) -> BTreeSet<Act> {
        let words = self.scopes.iter().flat_map(|pattern| match *pattern {
            "*" => WORDS.to_vec(),
            "a:*" => vec!["a:b", "a:b:c", "a:z", "a:b:z"],
            "a:b:*" => vec!["a:b:c", "a:b:z"],
            word => vec![word],
        });
        let servers = if self.servers.is_empty() { &SERVERS[..] } else { &self.servers };
        let payees = self.payees.clone().unwrap_or(vec![0, 1, 2]);
        let mut acts = BTreeSet::new();
        for (word, server) in words.flat_map(|word| servers.iter().map(move |s| (word, *s))) {
            for (time, amount) in
                (1..=self.end).flat_map(|t| (0..=self.most.unwrap_or(3)).map(move |a| (t, a)))
            {
                acts.extend(payees.iter().map(|payee| (word, server, time, amount, *payee)));
            }
        }
        acts
    }

    fn token(&self, parent: Option<&Token>) -> Token {
        let mut claims = json!({
            "iss": "did:web:a.example", "sub": "did:web:a.example", "cnf": {"jkt": "key"},
            "jti": "id", "iat": 0, "exp": self.end, "scope": self.scopes.join(" "),
            "constraints": {},
        });
        if !self.servers.is_empty() {
            claims["aud"] = json!(self.servers);
        }
        if let Some(most) = self.most {
            claims["constraints"]["most"] = format!("{most}.00 USD").into();
        }
        if let Some(payees) = &self.payees {
            claims["constraints"]["payees"] = json!(payees);
        }
        if let Some(parent) = parent {
            (claims["chain"], claims["crit"]) = (json!([reference(parent)]), json!(["chain"]));
        }
        let header = json!({"alg": "Ed25519", "typ": "grant-int+jwt", "kid": "key"});
        let part = |value: Value| base64url(value.to_string());
        Token::new(format!("{}.{}.", part(header), part(claims)))
    }
}

fn terms() -> impl Strategy<Value = Terms> {
    let payees = proptest::option::of(subsequence(vec![0, 1], 1..=2));
    let (scopes, servers) = (subsequence(&PATTERNS[..], 1..=3), subsequence(&SERVERS[..2], 0..=2));
    (scopes, servers, 1..=2u64, proptest::option::of(0..=2u64), payees).prop_map(
        |(scopes, servers, end, most, payees)| Terms { scopes, servers, end, most, payees },
    )
}

/// Chains in which each link differs from its parent in one respect, so that many hold.
fn chains() -> impl Strategy<Value = Vec<Terms>> {
    let changes = proptest::collection::vec((terms(), select(&[0, 0, 1, 2, 3, 4][..])), 1..=3);
    (terms(), changes).prop_map(|(root, changes)| {
        let mut chain = vec![root];
        for (other, respect) in changes {
            let mut child = chain[chain.len() - 1].clone();
            match respect {
                0 => child.scopes = other.scopes,
                1 => child.servers = other.servers,
                2 => child.end = other.end,
                3 => child.most = other.most,
                _ => child.payees = other.payees,
            }
            chain.push(child);
        }
        chain
    })
}

fn known() -> [Constraint; 2] {
    [Constraint::for_handler("most").at_most(), Constraint::for_handler("payees").subset()]
}

fn tokens(chain: &[Terms]) -> Vec<Token> {
    chain.iter().fold(Vec::new(), |mut tokens, terms| {
        tokens.push(terms.token(tokens.last()));
        tokens
    })
}

proptest! {
    #![proptest_config(Config {
        cases: 600,
        rng_seed: RngSeed::Fixed(15),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_link_holds_exactly_when_it_allows_nothing_that_its_parent_does_not(chain in chains()) {
        let text: Vec<_> = tokens(&chain).iter().map(|token| token.as_str().to_owned()).collect();
        let grant: Grant = text.join("\n").parse().unwrap();
        let findings = grant.explain(Timestamp::from_unix(0), &[], &known());
        for (pair, finding) in chain.windows(2).zip(&findings[1..]) {
            let is_within = pair[1].acts().is_subset(&pair[0].acts());
            prop_assert_eq!(finding.fault().is_none(), is_within, "{:?}", finding);
        }
    }

    #[test]
    fn tokens_make_the_same_chain_in_any_order(
        (tokens, shuffled) in chains().prop_flat_map(|chain| {
            (Just(tokens(&chain)), Just(tokens(&chain)).prop_shuffle())
        }),
    ) {
        let grants = Grant::gather(shuffled);
        prop_assert_eq!(grants.len(), 1);
        let links = grants[0].as_ref().unwrap().links();
        prop_assert_eq!(links.iter().map(Link::token).cloned().collect::<Vec<_>>(), tokens);
    }
}

#[test]
fn an_amount_is_narrower_only_in_its_own_currency_and_kind() {
    let [most, _] = known();
    let is_within = |child: Value, parent: Value| most.is_within(&child, &parent);
    assert!(is_within(json!("0.5 USD"), json!("1.00 USD")) && is_within(json!(1), json!(2)));
    for child in [json!("0.50 EUR"), json!("1.01 USD"), json!(0), json!(null), json!("-1 USD")] {
        assert!(!is_within(child, json!("1.00 USD")));
    }
    assert!(!is_within(json!(3), json!(2)) && !is_within(json!(-1), json!(2)));
}
