//! The DNS hook, and the real client against a listener on loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::mpsc;

use reqwest::dns::Resolve;

use crate::resolve::network::{GuardedDns, Network, Transport};
use crate::resolve::{FetchError, FetchErrorKind};

/// The hook only answers with addresses; nothing here connects to them.
#[tokio::test]
async fn a_name_is_refused_if_any_of_its_addresses_is_not_public() {
    let dns = GuardedDns::new(|name| {
        let addresses: &[&str] = match name {
            "public.invalid" => &["11.0.0.1", "2600::1"],
            "mixed.invalid" => &["11.0.0.1", "10.1.2.3"],
            "mapped.invalid" => &["::ffff:10.1.2.3"],
            "localhost" => &["127.0.0.1", "10.1.2.3"],
            _ => &["127.0.0.1"],
        };
        Ok(addresses.iter().map(|ip| SocketAddr::new(ip.parse().unwrap(), 0)).collect())
    });
    assert_eq!(dns.resolve("public.invalid".parse().unwrap()).await.unwrap().count(), 2);
    for name in ["mixed.invalid", "mapped.invalid", "localhost", "localhost.", "a.localhost"] {
        let error = dns.resolve(name.parse().unwrap()).await.err().expect(name);
        assert_eq!(error.downcast_ref::<FetchError>().unwrap().kind(), FetchErrorKind::NotAllowed);
    }
}

/// Answers two requests with a redirect to itself, and reports the first line of each.
fn listen() -> (u16, mpsc::Receiver<String>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (port, (seen, requests)) = (listener.local_addr().unwrap().port(), mpsc::channel());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().take(2).map_while(Result::ok) {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            seen.send(head[0].clone()).unwrap();
            stream
                .write_all(b"HTTP/1.1 302 Found\r\nlocation: /next\r\ncontent-length: 0\r\n\r\n")
                .unwrap();
        }
    });
    (port, requests)
}

#[tokio::test]
async fn the_client_connects_only_where_the_hook_allows_and_follows_no_redirect() {
    let (port, requests) = listen();
    let network = Network::with_lookup(|name| match name {
        "gone.invalid" => Err(io::Error::other("secret")),
        _ => Ok(vec![(Ipv4Addr::LOCALHOST, 0).into()]),
    });
    let get =
        async |host| network.send(&format!("http://{host}:{port}/a").parse().unwrap(), None).await;
    assert_eq!(get("rebound.invalid").await.unwrap_err().kind(), FetchErrorKind::NotAllowed);
    let error = get("gone.invalid").await.unwrap_err();
    assert!(error.kind() == FetchErrorKind::Unavailable && !error.to_string().contains("secret"));
    assert_eq!(get("localhost").await.unwrap().status(), 302);
    assert_eq!(requests.try_iter().collect::<Vec<_>>(), ["GET /a HTTP/1.1"]);
}
