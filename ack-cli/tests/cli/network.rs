//! Proxies, certificate authorities and compression, as the command meets them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::serve::START;
use crate::shop::Shop;
use crate::user::{Run, Service, User};

/// A proxy that refuses every request, and reports its first line.
fn proxy() -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (seen, asked)) =
        (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            seen.send(head[0].clone()).ok();
            stream
                .write_all(b"HTTP/1.1 502 No\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
                .ok();
        }
    });
    (url, asked)
}

fn buy(shop: &Shop, path: &str, bank: &Service) -> String {
    format!("call {}{path} --wallet {} --budget '1 USD'", shop.url, bank.url)
}

#[test]
fn localhost_needs_no_ca_bundle_and_goes_past_the_proxy() {
    let (user, (proxy, asked)) = (User::new(), proxy());
    let bank = user.dev();
    let shop = Shop::open(&bank.did);
    user.write("empty.pem", "");
    let run = |line: &str| {
        let mut command = user.command(line);
        command
            .env("SSL_CERT_FILE", "empty.pem")
            .env("HTTP_PROXY", &proxy)
            .env("ALL_PROXY", &proxy);
        Run::of(command.spawn().unwrap())
    };
    run(&buy(&shop, "/report", &bank)).ok();
    run(&format!("payments list --service {}", bank.url)).ok();
    assert_eq!(asked.try_iter().count(), 0);
    if cfg!(target_os = "linux") {
        run(&format!("call {}", shop.url.replace("http:", "https:"))).fails(3, "ca-certificates");
    }
}

#[test]
fn a_rail_reaches_its_node_through_the_proxy_of_the_file_or_the_environment() {
    let (user, (proxy, asked)) = (User::new(), proxy());
    let (token, to, key) = ("1".repeat(40), "2".repeat(40), "3".repeat(64));
    let tables = format!(
        "[[evm]]\nrpc = 'http://geth.invalid:8545'\nchain_id = 1\nconfirmations = 1
        tokens = [{{ currency = 'USDC', address = '0x{token}', decimals = 6 }}]
        [facilitator]\nkey = '{key}'\nrecipients = ['0x{to}']\nminimum = ['0.01 USDC']"
    );
    let terms = json!({
        "scheme": "exact", "network": "eip155:1", "amount": "10000", "asset": format!("0x{token}"),
        "payTo": format!("0x{to}"), "maxTimeoutSeconds": 60, "extra": {"name": "A", "version": "2"},
    });
    let authorization = json!({
        "from": format!("0x{}", "4".repeat(40)), "to": terms["payTo"], "value": "10000",
        "validAfter": "0", "validBefore": "99999999999", "nonce": format!("0x{key}"),
    });
    let payload = json!({"signature": format!("0x{key}{key}1b"), "authorization": authorization});
    let payment = json!({"x402Version": 2, "accepted": terms, "payload": payload});
    let body = json!({"x402Version": 2, "paymentPayload": payment, "paymentRequirements": terms});
    user.write("body.json", body.to_string());
    for (variable, table) in
        [(&*proxy, String::new()), ("", format!("[network]\nproxy = '{proxy}'"))]
    {
        user.write("ack.toml", format!("{START}{tables}\n{table}"));
        let service =
            Service::of(user.command("serve --json").env("HTTP_PROXY", variable).spawn().unwrap());
        let run = user.ack(&format!("call http://{}/verify -d @body.json", service.address));
        assert_eq!(
            asked.try_iter().last().as_deref(),
            Some("POST http://geth.invalid:8545/ HTTP/1.1"),
            "{run:?}"
        );
    }
}

#[test]
fn a_wrong_network_setting_gets_its_place_and_cause_and_no_password() {
    let user = User::new();
    user.write("key.pem", "no certificate");
    let proxy_start = "upstream = 'http://127.0.0.1:1'\ntrust = 'any'\nroute = [{ path = '/*' }]\n";
    for (table, flags, cause) in [
        ("allow = ['a.example', '*']", "--allow-host a.example,*", "allowed host number 2"),
        ("ca_file = 'none.pem'", "--ca-file none.pem", "none.pem: "),
        ("ca_file = 'key.pem'", "--cacert key.pem", "must be PEM"),
        (
            "proxy = 'socks5://u:hunter2@a:1'",
            "--proxy socks5://u:hunter2@a:1",
            "a proxy looks like",
        ),
        ("no_proxy = ['a.example']", "--no-proxy a.example", "NO_PROXY"),
    ] {
        user.write("ack.toml", format!("{START}[identity]\n[network]\n{table}"));
        user.write("proxy.toml", format!("{START}{proxy_start}[network]\n{table}"));
        user.ack("serve --check").fails(2, "ack.toml:4:").fails(2, cause).hides("hunter2");
        user.ack("proxy --check").fails(2, "proxy.toml:6:").fails(2, cause).hides("hunter2");
        user.ack(&format!("inspect key.pem {flags}")).fails(2, cause).hides("hunter2");
    }
}

#[test]
fn an_origin_that_is_an_address_is_warned_of_once_at_the_start() {
    let user = User::new();
    for (host, warnings) in [("192.0.2.1", 1), ("127.0.0.1", 0), ("pay.example.com", 0)] {
        user.write("ack.toml", format!("origin = 'https://{host}'\n[identity]"));
        let run = user.ack("serve --check");
        assert_eq!(
            (run.code, run.err.matches("did:web forbids").count()),
            (0, warnings),
            "{run:?}"
        );
    }
}

#[test]
fn a_quote_that_comes_as_zstd_is_paid_by_a_call_and_by_the_wallet() {
    let user = User::new();
    let bank = user.dev();
    let shop = Shop::open(&bank.did);
    user.ack(&buy(&shop, "/packed", &bank)).ok();
    user.ack(&format!("call {}/packed", shop.url)).fails(4, "asks for 0.05 USD");

    let line = buy(&shop, "", &bank).replace("call", "wallet --json --port 0 --to");
    let mut child = user.command(&line).spawn().unwrap();
    let said = BufReader::new(child.stdout.take().unwrap()).lines().next();
    let said: Value = serde_json::from_str(&said.unwrap().unwrap()).unwrap();
    let address = said["url"].as_str().unwrap().replace("http://", "");
    let wallet = Service { child, did: String::new(), url: String::new(), address };
    let token = user.read(said["tokenFile"].as_str().unwrap());
    let (mut stream, mut answer) = (TcpStream::connect(&wallet.address).unwrap(), String::new());
    let head = "GET /packed HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nACK-Wallet-Token:";
    write!(stream, "{head} {}\r\n\r\n", token.trim()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
}
