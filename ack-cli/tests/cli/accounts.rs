//! Looking after agents and money: `ack agents`, `ack account` and `ack ledger`.

use serde_json::json;

use crate::serve::START;
use crate::shop::Shop;
use crate::user::{Run, Service, User};

/// `ack serve --dev`, with a file for its host, and an owner whose agent is named `buyer`.
struct Firm {
    dev: Service,
    shop: Shop,
    agent: String,
    folder: String,
    user: User,
}

impl Firm {
    fn new() -> Self {
        let user = User::new();
        let dev = user.dev();
        let folder = format!("home/dev/{}", dev.url.rsplit(':').next().unwrap());
        let places = format!("agent = '{folder}'\ndatabase = '{folder}/ack.db'");
        user.write("ack.toml", format!("origin = '{}'\n{places}\n[identity]", dev.url));
        user.ack("identity new --agent owner").ok();
        let agent = user.ack("identity new").ok();
        let firm = Self { shop: Shop::open(&dev.did), dev, agent, folder, user };
        firm.enrol("--name Buyer --agent owner").ok();
        firm
    }

    fn enrol(&self, flags: &str) -> Run {
        let (agent, url) = (&self.agent, &self.dev.url);
        let consent = self.user.ack(&format!("credential consent {agent} {url} {flags}")).ok();
        self.user.ack_with(&format!("credential request {url} -"), &consent)
    }

    fn ask(&self, words: &str) -> Run {
        self.user.ack(&format!("{words} --service {}", self.dev.url))
    }

    fn buy(&self, path: &str) -> Run {
        let (shop, wallet) = (&self.shop.url, &self.dev.url);
        self.user.ack(&format!("call {shop}{path} --wallet {wallet} --budget '50 USD'"))
    }
}

#[test]
fn an_owner_stops_its_agent_by_name_and_takes_its_money_out() {
    let firm = Firm::new();
    firm.buy("/report").ok();
    let list = firm.ask("agents --agent owner").ok();
    assert!(list.starts_with("Buyer") && list.contains("99.95 USD"), "{list}");
    firm.ask("agents stop seller --agent owner").fails(2, "no agent is named");
    firm.ask(&format!("agents stop {}", firm.agent)).fails(1, "as no agent of");
    firm.ask("agents stop buyer --agent owner").ok();
    firm.buy("/report").fails(4, "is stopped until its owner resumes it");
    firm.enrol("").fails(1, "is stopped");
    firm.user.ack("credential renew").fails(1, "is stopped");
    assert_eq!(
        firm.user.ack("agents --config ack.toml --json").json(0)["agents"][0]["standing"],
        "stopped"
    );

    let payout = "account payout '99.95 USD' --to 'IBAN 1' --reference all";
    firm.ask(payout).fails(1, "is stopped");
    let id = firm.ask(&format!("{payout} --of buyer --agent owner --json")).json(0)["id"].clone();
    let id = id.as_str().unwrap();
    assert!(firm.user.ack("ledger payouts").ok().starts_with(id));
    firm.user.ack(&format!("ledger pay-out {id} --reference bank-1 --operator ann")).ok();
    assert!(firm.ask("account payouts").ok().contains("paid"));
    assert_eq!(firm.ask("account").ok(), "0.00 USD");
    let statement = firm.ask("account statement").ok();
    assert!(
        statement.contains("-99.95 USD  payout") && statement.ends_with(" 0.00 USD"),
        "{statement}"
    );
    let report = firm.user.ack("ledger report").ok();
    assert!(
        report.contains("bank-1  by ann") && report.contains("0.05 USD  should be"),
        "{report}"
    );

    firm.ask("agents resume buyer --agent owner").ok();
    firm.enrol("--agent owner").ok();
    let remedy = format!("`ack ledger deposit {} \"0.05 USD\" --reference NAME`", firm.agent);
    firm.buy("/report").fails(4, "has 0.00 USD, and this takes 0.05 USD").fails(4, &remedy);
}

#[test]
fn a_payment_is_refunded_by_the_id_that_the_call_printed() {
    let firm = Firm::new();
    let said = firm.buy("/dear --wait 0").fails(5, "held").err.clone();
    let held = firm.ask("payments list").ok().split_once(' ').expect(&said).0.to_owned();
    firm.ask(&format!("payments approve {held}")).ok();
    let call = firm.buy("/dear");
    let id = call.err.trim_end().rsplit(' ').next().unwrap();
    assert_eq!(firm.ask(&format!("payments show {id}")).json(0)["id"], held);

    let refund = |flags: &str| firm.ask(&format!("payments refund {id} {flags}"));
    refund("--amount '2 USD'").fails(2, "--reference");
    for _ in 0..2 {
        assert!(refund("--amount '2 USD' --reference a").ok().contains("2.00 USD returned"));
    }
    refund("--amount '11 USD' --reference b").fails(1, "10.00 USD that is left");
    let shop = firm.shop.agent.did();
    firm.user.ack(&format!("ledger withdraw {shop} '9 USD' --reference out")).ok();
    refund("").fails(1, "the refund failed: the balance is too low: the account has 1.00 USD");
    let failed = refund("--amount '2 USD' --reference b --json").json(1);
    assert_eq!([&failed["error"]["code"], &failed["state"]], ["refund_failed", "paid"]);
}

#[test]
fn retiring_a_services_key_says_what_it_would_break() {
    let firm = Firm::new();
    firm.buy("/report").ok();
    let identity =
        |words: &str| firm.user.ack(&format!("identity {words} --agent {}", firm.folder));
    for words in [&format!("set --did {}", firm.dev.url), "rotate stage", "rotate promote"] {
        identity(words).ok();
    }
    let counts = "credentials in force: 1, receipts in date: 1";
    identity("rotate retire --config ack.toml").fails(1, counts);
    let retired = identity("rotate retire --json");
    assert_eq!(retired.json(0)["breaks"], json!({"credentials": 1, "receipts": 1}));
    assert!(retired.err.contains(counts) && retired.json(0)["otherKeys"] == json!([]));
    identity("rotate retire --config ack.toml").ok();
    firm.user.ack("identity rotate retire --config ack.toml").fails(2, "not this identity's");
}

#[test]
fn a_call_renews_a_credential_that_is_due() {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
    let (firm, file) = (Firm::new(), "home/agent/credential.jwt");
    // The provider goes by the id alone, so the copy in the folder can be made to look old.
    let credential = firm.user.read(file);
    let mut parts: Vec<_> = credential.trim().split('.').map(str::to_owned).collect();
    let mut claims: serde_json::Value =
        serde_json::from_slice(&BASE64.decode(&parts[1]).unwrap()).unwrap();
    claims["nbf"] = 0.into();
    parts[1] = BASE64.encode(claims.to_string());
    firm.user.write(file, parts.join("."));
    let call = || firm.user.ack(&format!("call {}/members", firm.shop.url));
    let (first, second) = (call(), call());
    assert!(first.err.contains("renewed the credential") && second.err.is_empty(), "{first:?}");
    assert_eq!(first.ok(), second.ok());
}

#[test]
fn a_deposit_to_a_mistyped_did_is_questioned_and_any_balance_can_be_taken_out() {
    let user = User::new();
    user.write("ack.toml", format!("{START}[receipts]\n[ledger]"));
    let ledger = |words: &str| user.ack(&format!("ledger {words}"));
    let did = user.ack("identity new").ok();
    ledger(&format!("deposit {did} '1 USD' --reference first")).ok();
    for (wrong, cause) in [
        (&did[..did.len() - 1], "cannot be right"),
        ("did:web:localhost:4421", "did:web:localhost%3A4421"),
        ("did:web:localhost%253A4421", "cannot be right"),
        ("did:wbe:example.com", "cannot be right"),
    ] {
        ledger(&format!("deposit {wrong} '1 USD' --reference 1")).fails(2, cause);
        ledger(&format!("move {did} {wrong} --reference 1")).fails(2, cause);
    }
    ledger("deposit did:web:a.example:7 '1 USD' --reference 1 --force").ok();
    ledger("deposit did:web:a.example:7 '1 USD' --reference 2").ok();
    assert_eq!(ledger(&format!("move did:web:a.example:7 {did} --reference 1")).ok(), "3.00 USD");

    for (n, amount) in ["0.0005 USD", "1.0050 EUR", "2.125 WETH (18 decimals)"].iter().enumerate() {
        let account = format!("did:web:a.example:users:{n}");
        let printed = ledger(&format!("deposit {account} '{amount}' --reference in{n}")).ok();
        let withdraw =
            |amount: &str| ledger(&format!("withdraw {account} '{amount}' --reference {n}"));
        withdraw(&format!("1000{printed}")).fails(1, &format!("has {printed}"));
        assert!(withdraw(&printed).ok().starts_with('0'));
    }
}
