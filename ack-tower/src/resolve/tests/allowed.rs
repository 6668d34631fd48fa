//! The hosts that an operator lists, and the other settings of a network.

use std::time::Duration;

use serde_json::json;

use super::{Web, document, refusal};
use crate::proto::{NewCredential, StatusEncoding, StatusEntry, StatusList};
use crate::resolve::Network;

#[test]
fn an_entry_opens_what_it_names_and_no_more() {
    for (entry, inside, outside) in [
        ("id.corp", "https://id.corp:81 https://ID.corp.", "http://id.corp https://a.id.corp"),
        (" ID.Corp. ", "https://id.corp", "https://xid.corp https://u@id.corp ftp://id.corp"),
        (
            "*.corp",
            "https://a.corp https://a.b.corp:81",
            "https://corp https://acorp http://a.corp",
        ),
        (".corp", "https://a.corp", "https://a.corp.example"),
        ("id.corp:443", "https://id.corp", "https://id.corp:81 http://id.corp:443"),
        ("https://id.corp/", "https://id.corp", "https://id.corp:81"),
        ("http://billing:81", "http://billing:81 https://billing:81", "http://billing"),
        ("10.20.0.0/16", "https://10.20.9.9:81", "https://10.21.0.1 http://10.20.0.1"),
        ("10.20.0.1", "https://10.20.0.1", "https://10.20.0.2"),
        ("fd00::/8", "https://[fd00::1]", "https://[fe80::1]"),
        ("[fd00::1]", "https://[fd00::1]:81", "https://[fd00::2]"),
        ("[fd00::1]:81", "https://[fd00::1]:81", "https://[fd00::1]"),
    ] {
        let hosts = Network::new().allow(entry).unwrap().hosts;
        for (urls, is_covered) in [(inside, true), (outside, false)] {
            for url in urls.split(' ') {
                assert_eq!(hosts.cover(&url.parse().unwrap()), is_covered, "{entry}: {url}");
            }
        }
    }
}

#[test]
fn a_setting_that_is_wrong_is_refused_and_not_repeated() {
    let entries = ["", "*", "*.", ".", "a*.b", "*.b:81", "a b", "a,b", "10.0.0.0/33", "ftp://a"];
    for entry in entries.into_iter().chain(["https://u:secret@a", "a/secret", "a?secret"]) {
        assert!(!Network::new().allow(entry).expect_err(entry).to_string().contains("secret"));
    }
    for url in ["", "socks5://u:secret@a:1", "http://u:secret@a/proxy.pac", "http://u:secret@"] {
        assert!(!Network::new().proxy(url).expect_err(url).to_string().contains("secret"));
    }
    for pem in ["", "ca.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"] {
        assert!(Network::new().extra_roots(pem).unwrap_err().to_string().contains("PEM"));
    }
}

#[test]
fn a_key_goes_over_plain_http_only_to_a_host_that_cannot_be_public() {
    for host in
        ["geth:8545", "localhost", "10.1.2.3", "[::1]", "a.b.svc.cluster.local", "a.internal"]
    {
        assert!(Network::service_url("api", &format!("http://{host}")).is_ok(), "{host}");
    }
    for url in ["http://a.example", "http://11.0.0.1", "http://internal.example", "ftp://geth"] {
        assert!(Network::service_url("api", url).is_err(), "{url}");
    }
}

#[tokio::test(start_paused = true)]
async fn documents_status_lists_callbacks_and_redirects_reach_a_listed_range() {
    let (web, list) = (Web::new(), "https://10.20.0.2/status");
    let listed = web.builder().network(Network::new().allow("10.20.0.0/16").unwrap());
    let (listed, issuer) = (listed.build().unwrap(), web.agent());
    let credential = NewCredential::new(listed.did(), issuer.did());
    let credential = credential.status(StatusEntry::new(list, 0).unwrap());
    let credential = issuer.issue_credential(&credential).await.unwrap();
    let (bits, day) = (StatusList::new(), Duration::from_secs(86_400));
    web.serve(
        list,
        200,
        issuer.issue_status_list(list, &bits, StatusEncoding::W3c, day).await.unwrap(),
    );
    web.serve("https://10.20.0.1/.well-known/did.json", 200, document("did:web:10.20.0.1"));
    web.serve("https://10.20.0.3/paid", 200, "");
    web.serve("https://a.example/", 302, list);
    for (agent, reaches) in [(web.agent(), false), (listed.clone(), true)] {
        let outcomes = [
            refusal(&agent, "did:web:10.20.0.1").await.is_none(),
            agent.verify_credential(&credential, &[issuer.did().clone()]).await.is_ok(),
            agent.fetcher().post("https://10.20.0.3/paid", &json!({})).await.is_ok(),
            agent.fetcher().get("https://a.example/").await.is_ok(),
        ];
        assert_eq!(outcomes, [reaches; 4]);
    }
    web.asked();
    web.serve("https://10.20.0.1/away", 302, "https://10.21.0.1/");
    assert!(listed.fetcher().get("https://10.20.0.1/away").await.is_err());
    assert_eq!(web.asked(), ["https://10.20.0.1/away"]);
}
