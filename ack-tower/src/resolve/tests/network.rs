//! The DNS hook, and the real client against listeners on loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::mpsc;

use reqwest::dns::Resolve;

use crate::resolve::FetchErrorKind::{NotAllowed, Unavailable};
use crate::resolve::clients::Clients;
use crate::resolve::dns::{GuardedDns, Lookup};
use crate::resolve::transport::Http;
use crate::resolve::{FetchError, FetchErrorKind, Network, Transport};

/// The hook only answers with addresses; nothing here connects to them.
#[tokio::test]
async fn a_name_is_refused_if_any_of_its_addresses_is_neither_public_nor_listed() {
    let lookup: Lookup = |name| {
        let addresses: &[&str] = match name {
            "public.invalid" => &["11.0.0.1", "2600::1"],
            "listed.invalid" => &["11.0.0.1", "10.20.2.3"],
            "mixed.invalid" => &["11.0.0.1", "10.20.2.3", "10.1.2.3"],
            "mapped.invalid" => &["::ffff:10.1.2.3"],
            "localhost" => &["127.0.0.1", "10.1.2.3"],
            _ => &["127.0.0.1"],
        };
        Ok(addresses.iter().map(|ip| SocketAddr::new(ip.parse().unwrap(), 0)).collect())
    };
    let dns = GuardedDns::new(lookup, &Network::new().allow("10.20.0.0/16").unwrap().hosts);
    for name in ["public.invalid", "listed.invalid"] {
        assert_eq!(dns.resolve(name.parse().unwrap()).await.unwrap().count(), 2);
    }
    for name in ["mixed.invalid", "mapped.invalid", "localhost", "localhost.", "a.localhost"] {
        let error = dns.resolve(name.parse().unwrap()).await.err().expect(name);
        assert_eq!(error.downcast_ref::<FetchError>().unwrap().kind(), NotAllowed);
    }
}

/// Answers each request with a redirect, and reports its head in lower case.
fn listen() -> (u16, mpsc::Receiver<String>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (port, (seen, requests)) = (listener.local_addr().unwrap().port(), mpsc::channel());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            seen.send(head.join("\n").to_lowercase()).unwrap();
            stream
                .write_all(b"HTTP/1.1 302 Found\r\nlocation: /next\r\ncontent-length: 0\r\n\r\n")
                .unwrap();
        }
    });
    (port, requests)
}

/// Names that start with `gone` have no address, and all others are loopback.
fn http(network: &Network) -> Http {
    Http(Clients::with_lookup(
        network,
        |builder| builder.pool_max_idle_per_host(0),
        |name| match name.starts_with("gone") {
            true => Err(io::Error::other("secret")),
            false => Ok(vec![(Ipv4Addr::LOCALHOST, 0).into()]),
        },
    ))
}

async fn get(http: &Http, url: String) -> Result<u16, FetchErrorKind> {
    let outcome = http.send(&url.parse().unwrap(), None).await;
    let kind = |error: FetchError| {
        assert!(!error.to_string().contains("secret"));
        error.kind()
    };
    outcome.map(|response| response.status().as_u16()).map_err(kind)
}

#[tokio::test]
async fn the_client_connects_only_where_the_hook_allows_and_follows_no_redirect() {
    let (port, requests) = listen();
    let mut network = Network::new();
    network.allows_loopback = true;
    let http = http(&network);
    assert_eq!(get(&http, format!("https://rebound.invalid:{port}/a")).await, Err(NotAllowed));
    assert_eq!(get(&http, format!("https://gone.invalid:{port}/a")).await, Err(Unavailable));
    assert_eq!(get(&http, format!("http://localhost:{port}/a")).await, Ok(302));
    let [head] = &requests.try_iter().collect::<Vec<_>>()[..] else { panic!("not one request") };
    for line in ["get /a http/1.1", "user-agent: ack-tower/", "accept-encoding: identity"] {
        assert!(head.contains(line), "{head}");
    }
}

/// The listener refuses each tunnel, so a fetch that gets as far as the proxy is unavailable.
#[tokio::test]
async fn a_proxy_is_asked_for_no_host_that_is_known_to_be_private_and_not_listed() {
    let (port, requests) = listen();
    let network = Network::new().proxy(&format!("u:secret@127.0.0.1:{port}")).unwrap();
    let network = network.allow("*.corp.invalid").unwrap().no_proxy("a.invalid, *.Direct.invalid");
    assert!(!format!("{network:?}").contains("secret"));
    let http = http(&network);
    for (host, outcome, is_asked) in [
        ("gone.invalid", Unavailable, true),
        ("id.corp.invalid", Unavailable, true),
        ("rebound.invalid", NotAllowed, false),
        ("gone", NotAllowed, false),
        ("gone.internal", NotAllowed, false),
        ("gone.direct.invalid", Unavailable, false),
    ] {
        assert_eq!(get(&http, format!("https://{host}:{port}/")).await, Err(outcome), "{host}");
        let asked = requests.try_recv().ok();
        assert_eq!(asked.is_some(), is_asked, "{host}");
        assert!(asked.is_none_or(|head| {
            head.starts_with(&format!("connect {host}:{port} "))
                && head.contains("proxy-authorization: basic dtpzzwnyzxq=")
        }));
    }
}

#[tokio::test]
async fn loopback_never_goes_to_a_proxy() {
    let ((proxy, at_proxy), (port, at_host)) = (listen(), listen());
    let url = format!("http://127.0.0.1:{port}/");
    let network = Network::new().proxy(&format!("http://127.0.0.1:{proxy}")).unwrap();
    assert_eq!(get(&http(&network.allow(&url).unwrap()), url).await, Ok(302));
    assert_eq!((at_proxy.try_iter().count(), at_host.try_iter().count()), (0, 1));
}
