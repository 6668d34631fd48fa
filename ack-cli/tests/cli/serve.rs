//! The TOML file, and the process that runs from it.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::user::{Service, User};

pub(crate) const START: &str = "origin = \"https://pay.example.com\"\nlisten = \"127.0.0.1:0\"\n";
const SECRET: &str = "correct-horse-battery-staple";

pub(crate) fn get(service: &Service, path: &str, header: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(&service.address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: a\r\nConnection: close\r\n{header}\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn a_wrong_file_gets_its_place_and_cause_and_no_secret() {
    let user = User::new();
    user.ack("serve").fails(2, "ack.toml: no such file");
    for (rest, cause) in [
        ("", "ack.toml: no service is set up"),
        ("databse = 'a'", "ack.toml:3:1: unknown field `databse`"),
        ("databse = 'a'", "`database`"),
        ("[identity]\ndatabase = 'a'", "ack.toml:4:1: `database` belongs above the first [table]"),
        ("[identity]\nowners = ['bob']", "ack.toml:4:"),
        ("database = { env = 'UNSET' }", "ack.toml:3:12: the environment variable \"UNSET\""),
        ("[payments]\npayers = 'any'", "ack.toml: payments: there is no rail"),
        ("[policy]\ndid = 'did:web:a'\nadmin_keys = 'SECRET'", "ack.toml:5:14: found a string"),
        ("redis = \"SECRET", "ack.toml:3:"),
        ("database = '${DATABASE_URL}'", "ack.toml:3:12: variables and ~ are not expanded"),
        ("database = 'postgres://a:SECRET@${HOST}/b'", "{ env = \"NAME\" }"),
        ("database = '%APPDATA%/ack.db'", "not expanded"),
        ("agent = '~/agent'", "not expanded"),
        (
            "[policy]\ndid = 'did:web:a'\nadmin_keys = ['$THE_POLICY_ADMIN_KEY']",
            "ack.toml:5:15: var",
        ),
        ("[ledger]\nplay_money = ['1.000 EUR']", "write \"1000 EUR\" or"),
        ("[payments]\npayers = 'any'\nlimits.deny_above = ['1.000 EUR']", "two ways"),
        ("[payments]\npayers = 'any'\nrates = ['1.000 EUR = 1083.10 USD']", "two ways"),
    ] {
        user.write("ack.toml", format!("{START}{}", rest.replace("SECRET", SECRET)));
        user.ack("serve --check").fails(2, cause).hides(SECRET);
    }
    user.write("ack.toml", "\norigin = 'http://pay.example.com'\n[identity]");
    user.ack("serve --check").fails(2, "ack.toml:2:10: the origin must look like");
}

#[test]
fn a_file_takes_urls_for_dids_and_rates_as_banks_write_them() {
    let user = User::new();
    let rest = "database = './${kept}'
        identity.owners = ['https://owner.example.com']
        receipts.payment_services = ['https://other.example.com/']
        ledger.play_money = ['100 THB']
        [payments]
        payers.issuers = ['https://id.example.com']
        rates = ['1 EUR = 1.0831 USD']
        operators = [{ name = 'a', key = 'correct-horse-battery-staple' }]
        limits = { hold_above = ['0.005 USD'], blocked = ['https://blocked.example.com'] }";
    user.write("ack.toml", format!("{START}{rest}"));
    user.ack("serve --check").ok();
}

#[test]
fn the_manuals_file_is_good_and_checking_it_makes_nothing() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/settings.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let file = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let user = User::new();
    user.write("ack.toml", format!("\u{feff}{}", file.replace('\n', "\r\n")));
    user.write("treasury.key", SECRET);
    assert_eq!(user.ack("serve --check --json").json(0)["did"], "did:web:pay.example.com");
    assert_eq!(std::fs::read_dir(user.path("")).unwrap().count(), 2);
}

#[test]
fn runs_what_the_file_lists_with_paths_from_its_folder() {
    let user = User::new();
    let policy = "[policy]\ndid = 'did:web:a'\nadmin_keys = [{ file = 'key' }]";
    user.write("etc/ack.toml", format!("{START}{policy}"));
    user.write("etc/key", SECRET);
    let service = user.serve("--config etc/ack.toml");
    for path in ["/healthz", "/readyz", "/.well-known/did.json", "/agents"] {
        let answer = get(&service, path, &format!("x-ironbook-key: {SECRET}\r\n"));
        assert!(answer.starts_with("HTTP/1.1 200"), "{path}: {answer}");
    }
    assert!(get(&service, "/operator", "").starts_with("HTTP/1.1 404"));
    assert!(user.path("etc/agent/keys.json").exists() && user.path("etc/ack.db").exists());
}

#[test]
fn dev_listens_on_loopback_alone_and_runs_the_policy_service_too() {
    let user = User::new();
    let dev = user.dev();
    let port = dev.address.strip_prefix("127.0.0.1:").unwrap();
    let key = user.read(&format!("home/dev/{port}/operator.key"));
    let answer = get(&dev, "/agents", &format!("x-ironbook-key: {}\r\n", key.trim()));
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
    user.ack(&format!("serve --dev --port {port}")).fails(3, "cannot listen on");
    assert!(!user.read("serve.log").contains(key.trim()));
}

#[test]
fn the_ledger_moves_money_once_for_each_reference() {
    let user = User::new();
    user.write("ack.toml", format!("{START}[receipts]\n[ledger]"));
    let ledger = |words: &str| user.ack(&format!("ledger {words}"));
    for _ in 0..2 {
        assert_eq!(ledger("deposit did:web:a '20 USD' --reference 1").ok(), "20.00 USD");
    }
    ledger("withdraw did:web:a '21 USD' --reference 2").fails(1, "too low");
    ledger("withdraw did:web:a '5 USD' --reference 3").ok();
    let left = json!([{"amount": "1500", "decimals": 2, "currency": "USD"}]);
    assert_eq!(ledger("balance did:web:a --json").json(0)["balances"], left);

    ledger("deposit did:web:b '1.000 EUR' --reference 4").fails(2, "two ways");
    assert_eq!(ledger("deposit did:web:b '20 THB' --reference 4").ok(), "20.00 THB");
    assert_eq!(ledger("deposit did:web:c '1.0050 USD' --reference 5").ok(), "1.0050 USD");
    assert_eq!(ledger("withdraw did:web:c '1.0050 USD' --reference 6").ok(), "0.00 USD");
}

#[cfg(unix)]
#[test]
fn signals_reload_the_keys_and_stop_after_open_requests() {
    use crate::user::eventually;
    let user = User::new();
    user.write(
        "ack.toml",
        format!("{START}[policy]\ndid = 'did:web:a'\nadmin_keys = ['{SECRET}']"),
    );
    user.ack("identity new --agent agent --did https://pay.example.com").ok();
    let mut service = user.serve("");
    let signal = |name: &str| {
        let line = format!("kill -{name} {}", service.child.id());
        assert!(std::process::Command::new("sh").args(["-c", &line]).status().unwrap().success());
    };
    let staged = user.ack("identity rotate stage --agent agent --json").json(0);
    signal("HUP");
    let thumbprint = staged["otherKeys"][0].as_str().unwrap();
    eventually(|| get(&service, "/.well-known/did.json", "").find(thumbprint));

    let body = r#"{"agentName": "late", "capabilities": ["read"]}"#;
    let mut stream = TcpStream::connect(&service.address).unwrap();
    let head = format!(
        "POST /agents/register HTTP/1.1\r\nHost: a\r\nx-ironbook-key: {SECRET}\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\nExpect: 100-continue\r\n\r\n",
        body.len()
    );
    stream.write_all(head.as_bytes()).unwrap();
    stream.read_exact(&mut [0; b"HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    signal("TERM");
    eventually(|| user.read("serve.log").find("stopping"));
    stream.write_all(body.as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 20"), "{answer}");
    assert!(service.child.wait().unwrap().success());
}
