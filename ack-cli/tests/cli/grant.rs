//! `ack grant`, and grants in `ack call` and `ack inspect`.

use ack_axum::grant::{Grant, NewGrant, RevocationList};
use ack_axum::{Agent, KeyFolder};

use crate::shop::Shop;
use crate::user::User;

/// The DIDs of an agent and a worker. The user's default identity is the owner.
fn identities(user: &User) -> [String; 2] {
    ["agent", "worker"].map(|name| user.ack(&format!("identity new --agent {name}")).ok())
}

#[test]
fn a_worker_is_stopped_at_its_limit_and_the_owner_sees_it_and_cuts_its_agent_off() {
    let user = User::new();
    let (service, [agent, worker]) = (user.dev(), identities(&user));
    let (shop, wallet) = (Shop::open(&service.did), format!("--wallet {}", service.url));
    let issue = format!("grant issue {agent} {wallet} --max-total '1 USD' --delegable");
    user.write("agent.grant", user.ack(&format!("{issue} --payee {}", shop.url)).ok());
    let narrow = format!("grant narrow agent.grant {worker} --agent agent --max-total");
    user.ack(&format!("{narrow} '2 USD'")).fails(2, "not as narrow");
    user.write("worker.grant", user.ack(&format!("{narrow} '0.08 USD' --json")).ok());

    let call = |who: &str, grant: &str| {
        let paying = format!("{wallet} --budget '5 USD' --agent {who} --grant {grant}.grant");
        user.ack(&format!("call {}/report {paying}", shop.url))
    };
    call("worker", "worker").ok();
    call("worker", "worker").fails(4, "has spent 0.05 USD of its 0.08 USD");
    call("worker", "agent").fails(2, "the grant is for");
    user.ack(&format!("call {}/report --agent agent --grant agent.grant", shop.url))
        .fails(2, "it needs --wallet");
    call("agent", "agent").ok();
    let spent = user.ack(&format!("grant spent {wallet} --json")).json(0);
    let cents = |n: usize| &spent["allowances"][n]["spent"]["amount"];
    assert_eq!([cents(0), cents(1), &spent["allowances"][1]["agent"]], ["10", "5", &worker]);

    let for_shop = format!("grant issue {agent} --audience {} --scope read --json", shop.url);
    let id = user.ack(&for_shop).json(0)["id"].as_str().unwrap().to_owned();
    user.ack(&format!("grant revoke {id} {wallet}")).fails(2, "still counts at other servers");
    user.ack(&format!("grant revoke {agent} {wallet}")).fails(0, &format!("{id} still counts"));
    call("agent", "agent").fails(4, "cut off");
    assert_eq!(user.ack("grant list --json").json(0)["grants"][0]["state"], "cut_off");
    user.ack(&format!("grant restore {agent} {wallet}")).ok();
    call("agent", "agent").ok();
}

#[test]
fn flags_that_would_not_do_what_they_seem_to_are_refused() {
    let user = User::new();
    let [agent, worker] = identities(&user);
    let shop = "--audience https://shop.example --scope read";
    for (flags, cause) in [
        ("--wallet https://pay.example".to_owned(), "needs --max-total"),
        (format!("{shop} --max-total '1 USD'"), "needs --wallet"),
        ("--scope read".to_owned(), "give --audience"),
        (
            "--wallet https://pay.example --max-total '5 USD' --max-payment '1 EUR'".into(),
            "two curr",
        ),
    ] {
        user.ack(&format!("grant issue {agent} {flags}")).fails(2, cause);
    }
    user.write("plain", user.ack(&format!("grant issue {agent} {shop}")).ok());
    user.write("delegable", user.ack(&format!("grant issue {agent} {shop} --delegable")).ok());
    user.ack(&format!("grant narrow plain {worker} --agent agent")).fails(2, "--delegable");
    user.ack(&format!("grant narrow delegable {worker} --agent agent --max-total '1 USD'"))
        .fails(2, "no allowance");
    user.ack("grant revoke plain --list list.jwt --list-key worker").fails(2, "the grant's id");
    user.ack("grant revoke a --list list.jwt --list-key home/agent").fails(2, "another key");
}

#[test]
fn a_revocation_list_keeps_what_it_had() {
    let user = User::new();
    let [agent, _] = identities(&user);
    let issue = format!("grant issue {agent} --audience https://shop.example --scope read --json");
    let id = user.ack(&issue).json(0)["id"].as_str().unwrap().to_owned();
    for name in [agent.as_str(), "zzz", ""] {
        // As by a timer that moves each list to a web server.
        std::fs::remove_file(user.path("list.jwt")).ok();
        user.ack(&format!("grant revoke {name} --list list.jwt --list-key worker")).ok();
    }
    assert!(user.ack("inspect list.jwt").ok().contains("has withdrawn 2 of its grants"));
    std::fs::rename(user.path("home/agent/grants.json"), user.path("aside")).unwrap();
    user.ack("grant revoke --list list.jwt --list-key worker").ok();
    std::fs::rename(user.path("aside"), user.path("home/agent/grants.json")).unwrap();
    let list: RevocationList = user.read("list.jwt").parse().unwrap();
    assert_eq!(list.ids().collect::<Vec<_>>(), [&id, "zzz"]);
    assert!(user.ack("grant list").ok().starts_with(&format!("{id}  revoked")));
    user.ack("grant revoke a --list list.jwt --list-key worker --agent agent").fails(2, "list of");
}

#[test]
fn inspecting_a_chain_names_the_link_that_fails() {
    let user = User::new();
    let [agent, worker] = identities(&user);
    let issue = format!("grant issue {agent} --wallet https://pay.example --max-total '5 USD'");
    let parent = user.ack(&format!("{issue} --delegable")).ok();
    let chain = user.ack_with(&format!("grant narrow - {worker} --agent agent"), &parent).ok();
    let said =
        user.ack_with("inspect - --audience https://pay.example", &format!("Grant: {chain}"));
    assert!(said.ok().contains(&format!("{agent} lets {worker} \"pay\"")), "{said:?}");

    let signer = Agent::builder(KeyFolder::open(user.path("agent")).unwrap().signer());
    let (signer, parent): (_, Grant) = (signer.build().unwrap(), parent.parse().unwrap());
    let wider = NewGrant::to_thumbprint(signer.did(), parent.leaf().subject_key())
        .max_total(&"6 USD".parse().unwrap());
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let wider = runtime.block_on(signer.narrow_grant(&parent, &wider, &[])).unwrap().to_text();
    let (child, root) = chain.split_once(", ").unwrap();
    let forged =
        format!("{}.{}", root.rsplit_once('.').unwrap().0, child.rsplit('.').next().unwrap());
    let lasting = user.ack(&format!("{issue} --minutes 1441"));
    let lasting = lasting.fails(0, "lives longer than the 86400 s").ok();
    for (text, flags, failing, cause) in [
        (&*lasting, "", "link_1", "lives longer"),
        (&*wider, "", "link_2", "\"maxTotal\" is not as narrow"),
        (&*forged, "", "link_1", "signature is wrong"),
        (child, "", "form", "is not among the tokens"),
        (&*chain, "--audience https://other.example", "audience", "not did:web:other.example"),
        (&*chain, "--issuer did:web:other.example", "trust", "not among the trusted"),
    ] {
        let report = user.ack_with(&format!("inspect - --json {flags}"), text).json(1);
        let checks = report["checks"].as_array().unwrap().iter();
        let failed: Vec<_> = checks.filter(|check| check["result"] == "fail").collect();
        assert!(failed.len() == 1 && failed[0]["name"] == failing, "{report:#}");
        assert!(failed[0]["detail"].as_str().unwrap().contains(cause), "{report:#}");
    }
}

#[test]
fn the_first_format_of_the_record_of_grants_is_read() {
    let user = User::new();
    identities(&user);
    user.write("agent/grants.json", include_str!("grants-1.json"));
    let listed = user.ack("grant list --agent agent --json").json(0);
    let [allowance, for_shop] = [0, 1].map(|n| &listed["grants"][n]);
    assert_eq!([&allowance["state"], &for_shop["state"]], ["cut_off", "revoked"]);
    let list = user.ack("grant revoke --agent agent --list list.jwt --list-key worker --json");
    assert_eq!(list.json(0)["revoked"][0], for_shop["id"]);
}
