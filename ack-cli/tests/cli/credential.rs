//! Issuing, getting and revoking credentials.

use crate::shop::Shop;
use crate::user::User;

#[test]
fn an_owner_issues_a_credential_that_a_server_takes() {
    let user = User::new();
    let (owner, agent) =
        (user.ack("identity new --agent owner").ok(), user.ack("identity new").ok());
    let shop = Shop::open(&owner);
    let call = format!("call {}/members", shop.url);
    user.write("mine", user.ack(&format!("credential issue {agent} --agent owner")).ok());
    user.write("other", user.ack("credential issue did:web:a.example --agent owner --json").ok());
    user.ack("identity set --credential other").fails(2, "is for did:web:a.example");
    user.ack(&call).fails(1, "credential_missing").fails(1, "hint: the owner runs");
    assert_eq!(user.ack("identity set --credential mine").fails(0, "its DID follows").ok(), agent);
    assert_eq!(user.ack(&call).ok(), owner);
    user.ack("credential revoke").fails(2, "only those of an identity provider");
}

#[test]
fn a_providers_credential_is_revoked_by_its_agent_its_owner_or_the_provider() {
    let user = User::new();
    let dev = user.dev();
    let (owner, agent) =
        (user.ack("identity new --agent owner").ok(), user.ack("identity new").ok());
    user.ack("identity new --agent stranger").ok();
    let (url, port) = (&dev.url, dev.url.rsplit(':').next().unwrap());
    user.write(
        "ack.toml",
        format!("origin = '{url}'\ndatabase = 'home/dev/{port}/ack.db'\n[identity]"),
    );
    let file = "home/agent/credential.jwt";
    for revoke in ["".into(), format!("{file} --agent owner"), "--config ack.toml --id ID".into()] {
        let grant = user.ack(&format!("credential grant {agent} {url} --agent owner")).ok();
        let request = user.ack_with(&format!("credential request {url} -"), &grant);
        let id = request.fails(0, "its id follows").ok();
        user.ack(&format!("credential revoke {file} --agent stranger")).fails(1, "404");
        // A new shop has no status list in its cache.
        let call = || {
            let shop = Shop::open(&dev.did);
            user.ack(&format!("call {}/members", shop.url))
        };
        assert_eq!(call().ok(), owner);
        user.ack(&format!("credential revoke {}", revoke.replace("ID", &id))).ok();
        call().fails(1, "credential_revoked");
        let run = user.ack(&format!("inspect {file} --issuer {url}"));
        assert!(run.fails(1, "credential_revoked").out.contains("FAIL  status"));
    }
}
