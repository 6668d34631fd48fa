//! Setting a service up, and what it refuses to start on.

use std::fs;

use crate::company::Company;
use crate::serve::START;
use crate::user::User;

#[test]
fn init_writes_a_good_file_and_replaces_nothing() {
    let user = User::new();
    let run = user.ack("init");
    assert_eq!(run.ok(), "did:web:localhost%3A4000 is set up in ack.toml");
    let files = || ["ack.toml", "operator.key", "agent/keys.json"].map(|name| user.read(name));
    let before = files();
    run.hides(before[1].trim());
    user.ack("serve --check").ok();
    user.ack("identity rotate stage --agent agent").ok();
    user.ack("init").ok();
    user.ack("init --origin https://pay.example.com").fails(2, "there already");
    user.ack("init --database other.db").fails(2, "another `database`");
    assert_eq!(files()[..2], before[..2]);

    user.ack("init --config a/ack.toml --origin http://pay.example.com").fails(2, "must look like");
    user.ack("init --config a/ack.toml --database mysql://a:hunter2@b")
        .fails(2, "postgres")
        .hides("hunter2");
    assert!(!user.path("a").exists());
    user.ack(
        "init --config a/ack.toml --origin https://Pay.example.com/ --owner https://o.example",
    )
    .ok();
    let file = user.read("a/ack.toml");
    assert!(
        file.contains("owners = [\"did:web:o.example\"]") && !file.contains("loopback"),
        "{file}"
    );
}

#[test]
fn check_finds_settings_that_contradict_each_other() {
    let user = User::new();
    let base = "receipts = {}\nledger = {}\n[payments]\n";
    for (rest, cause) in [
        ("payers.issuers = ['https://pay.example.com']", "add [identity]"),
        ("payers.dids = []", "must not be empty"),
        (
            "payers.dids = ['did:web:a']\nlimits.blocked = ['did:web:a']",
            "did:web:a is in payments.payers",
        ),
        ("payers = 'any'\nlimits.hold_above = ['5 USD']", "nobody can approve"),
        (
            "payers = 'any'\nlimits = { hold_above = ['5 USD'], deny_above = ['4 USD'] }",
            "denies above 4.00 USD",
        ),
        ("payers.issuers = ['http://localhost:4000']", "add allow_loopback = true"),
        ("payers = 'any'\n[identity]\nowners = []", "no agent can get a credential"),
    ] {
        user.write("ack.toml", format!("{START}{base}{rest}"));
        user.ack("serve --check").fails(2, cause);
    }
    let card = "[stripe]\napi_key = 'sk_test_1'\nrecipient = 'did:web:a'\ncards = []";
    let rest =
        "payers = 'any'\nrates = ['1 EUR = 2 USD']\nreceipt_services = ['did:web:pay.example.com']";
    user.write("ack.toml", format!("{START}[payments]\n{rest}\n{card}"));
    user.ack("serve --check").fails(2, "add [receipts]").fails(2, "add [ledger]");
    let local = "origin = 'http://localhost:4421'\nallow_loopback = true\nidentity = {}\n";
    user.write("ack.toml", format!("{local}{base}payers.issuers = ['http://127.0.0.1:4421']"));
    let run = user.ack("serve --check");
    run.fails(2, "but this service is did:web:localhost%3A4421").fails(2, "127.0.0.1:4421\"");

    // A file that has run so far goes on running.
    user.write("ack.toml", format!("{START}{base}payers = 'any'\nlimits.hold_above = ['5 USD']"));
    drop(user.serve(""));
    assert!(user.read("serve.log").contains("nobody can approve"));
}

#[test]
fn what_pasting_has_left_in_the_settings_is_named() {
    let user = User::new();
    for (line, cause) in [
        ("```toml", "Markdown fence"),
        ("agent =\u{a0}'a'", "no-break space"),
        ("agent = “a”", "curly quotes"),
    ] {
        user.write("ack.toml", format!("{line}\n{START}"));
        user.ack("serve --check").fails(2, cause);
    }
}

#[test]
fn state_that_is_missing_or_does_not_match_is_refused_with_a_command() {
    let user = User::new();
    let start = || user.ack("serve --config a/ack.toml --json").json(2)["error"].clone();
    for name in ["a", "b"] {
        let flags = "--origin https://pay.example.com --listen 127.0.0.1:0";
        user.ack(&format!("init --config {name}/ack.toml {flags}")).ok();
    }
    let swap = |name: &str| {
        let [a, b, held] =
            [format!("a/{name}"), format!("b/{name}"), "held".into()].map(|it| user.path(&it));
        for (from, to) in [(&a, &held), (&b, &a), (&held, &b)] {
            fs::rename(from, to).unwrap();
        }
    };
    for (name, code) in [("ack.db", "other_database"), ("agent/keys.json", "other_keys")] {
        swap(name);
        assert_eq!(start()["code"], code);
        swap(name);
    }
    for (name, code) in [
        ("a/ack.db", "database_missing"),
        ("a/agent", "keys_missing"),
        ("a/agent/store.redb", "store_missing"),
    ] {
        fs::rename(user.path(name), user.path("held")).unwrap();
        let error = start();
        assert_eq!(error["code"], code);
        let message = error["message"].as_str().unwrap();
        assert!(message.contains("`ack restore BACKUP --config a/ack.toml`"), "{message}");
        assert!(message.contains("`ack init --as-is --config a/ack.toml`"), "{message}");
        user.ack("init --config a/ack.toml").fails(2, "--as-is");
        user.ack("backup copy --config a/ack.toml").fails(2, "--as-is");
        assert!(!user.path(name).exists() && !user.path("copy").exists());
        fs::rename(user.path("held"), user.path(name)).unwrap();
    }

    let old = fs::read(user.path("a/ack.db")).unwrap();
    user.ack("init --config a/ack.toml").ok();
    user.write("a/ack.db", old);
    assert_eq!(start()["code"], "older_database");
    user.ack("ledger balance did:web:a.example --config a/ack.toml").fails(2, "an older copy");
    let as_is = user.ack("init --as-is --config a/ack.toml");
    as_is.fails(0, "every earlier credential is revoked");

    user.write("a/ack.toml", user.read("a/ack.toml").replace("pay.example", "new.example"));
    assert_eq!(start()["code"], "other_did");
    fs::remove_file(user.path("a/agent/store.redb")).unwrap();
    user.ack("init --as-is --config a/ack.toml").ok();
    // A whole rotation while the service is stopped is no mismatch.
    for step in ["stage", "promote", "retire --config a/ack.toml"] {
        user.ack(&format!("identity rotate {step} --agent a/agent")).ok();
    }
    assert_eq!(user.serve("--config a/ack.toml").did, "did:web:new.example.com");
}

#[test]
fn the_ledger_makes_no_database_in_silence() {
    let user = User::new();
    user.write("ack.toml", format!("{START}[receipts]\n[ledger]"));
    user.ack("ledger deposit did:web:a.example '1 USD' --reference 1")
        .fails(0, "ack.db is new and empty");
    drop(user.serve(""));
    assert_eq!(user.ack("ledger balance did:web:a.example").ok(), "1.00 USD");
    fs::remove_file(user.path("ack.db")).unwrap();
    user.ack("ledger balance did:web:a.example").fails(2, "ack.db is missing");
    // As a folder is that the first release made.
    fs::remove_file(user.path("agent/service.json")).unwrap();
    fs::remove_file(user.path("agent/identity.json")).unwrap();
    user.ack("ledger deposit did:web:a.example '1 USD' --reference 2")
        .fails(2, "ack.db is missing");
    user.ack("serve").fails(2, "ack.db is missing");
    assert!(!user.path("ack.db").exists());

    user.write(
        "agent/service.json",
        r#"{"version": 1, "database": "6f1c", "seenAt": 1, "keys": []}"#,
    );
    user.ack("serve").fails(2, "ack.db is missing");
    user.write(
        "agent/service.json",
        r#"{"version": 2, "database": "6f1c", "seenAt": 1, "keys": []}"#,
    );
    user.ack("serve").fails(2, "only `version` 1");
}

#[test]
fn sighup_reads_the_operators_and_the_blocked_again() {
    let company = Company::open();
    let did = company.hire("ann");
    let list = |key: &str| company.ack(&format!("payments list --service PAY --key {key}"));
    company.user.write("old.key", company.user.read("pay/operator.key"));
    company.buy("ann").ok();

    company.user.write("pay/operator.key", "too short");
    company.edit("pay/ack.toml", "blocked = []", &format!("blocked = ['{did}']"));
    company.reload();
    list("old.key").ok();
    company.buy("ann").ok();

    company.user.write("pay/operator.key", "a-new-key-that-is-long-enough");
    company.reload();
    list("old.key").fails(1, "operator");
    list("pay/operator.key").ok();
    assert_eq!((company.buy("ann").code, company.cents(&did)), (4, 1990));
    assert!(!company.user.read("serve.log").contains("need a restart"));

    company.edit("pay/ack.toml", "[ledger]", "[ledger]\nplay_money = ['1 USD']");
    company.reload();
    assert!(company.user.read("serve.log").contains(r#"need a restart","keys":"ledger""#));
}

#[test]
fn a_call_to_another_name_of_this_machine_says_so() {
    let company = Company::open();
    let by_number = |url: &str| url.replace("localhost", "127.0.0.1");
    let run = company.ack(&format!("call {}/bytes", by_number(&company.shop.url)));
    run.fails(1, "sent to 127.0.0.1").fails(1, &format!("call {} instead", company.shop.url));
    let wallet = by_number(&company.pay.url);
    let run = company.ack(&format!("call SHOP/bytes --wallet {wallet} --budget '1 USD' --wait 1"));
    assert!(run.err.contains("calls itself localhost"), "{run:#?}");
}
