mod api;
mod client;
mod tokens;

use std::sync::atomic::{AtomicU64, Ordering};

use ack_axum::policy::{Decision, DecisionRequest, IronBook, NewAgent, Registration, TokenRequest};
use ack_axum::proto::{Did, Timestamp, Token};
use serde_json::{Value, json};

use super::*;
use crate::ErrorKind;

const ADMIN_KEY: &str = "an-admin-key-for-tests";
const AGENT_KEY: &str = "an-agent-key-for-tests";
const POLICY: &str = r#"package guard
allow if { input.action in input.capabilities; input.trust >= 45 }
reason := "trust is too low" if input.trust < 45
"#;

#[derive(Default)]
struct Elapsed(AtomicU64);

impl Clock for Elapsed {
    fn now(&self) -> Timestamp {
        // 2027-01-15T08:00:00Z
        Timestamp::from_unix(1_800_000_000 + self.0.load(Ordering::SeqCst))
    }
}

fn settings() -> PolicySettings {
    serde_json::from_value(json!({
        "did": "did:web:agents.example.com",
        "admin_keys": [ADMIN_KEY],
        "agent_keys": [AGENT_KEY],
        "default_trust": 50,
    }))
    .unwrap()
}

/// A service with one policy and one agent that it allows.
struct World {
    service: PolicyService,
    elapsed: Arc<Elapsed>,
    policy: String,
    agent: Registration,
}

impl World {
    async fn new() -> Self {
        Self::on(&Database::temporary().await.unwrap()).await
    }

    async fn on(database: &Database) -> Self {
        let elapsed = Arc::new(Elapsed::default());
        let service = PolicyService::new(database, settings()).await.unwrap();
        let service = service.with_clock(Arc::clone(&elapsed));
        let policy = service.upload_policy(POLICY).await.unwrap();
        let agent = service.register(&NewAgent::new("Triage 1", ["delegate"])).await.unwrap();
        Self { service, elapsed, policy, agent }
    }

    fn wish(&self) -> TokenRequest {
        TokenRequest::new(&self.agent, "delegate", "llm://responses")
    }

    fn question(&self) -> DecisionRequest {
        DecisionRequest::new(self.agent.did().clone(), &self.policy)
    }

    async fn token(&self) -> Token {
        self.service.token(&self.wish()).await.unwrap()
    }

    async fn decide(&self, token: &Token) -> Decision {
        self.service.decide(token, &self.question()).await.unwrap()
    }
}

#[tokio::test]
async fn wrong_settings_are_named_and_keys_are_not_shown() {
    let database = Database::temporary().await.unwrap();
    type Spoil = fn(&mut PolicySettings);
    let faults: [(Spoil, &str); 6] = [
        (|s| s.admin_keys = vec!["hunter2".into()], "16 characters"),
        (|s| s.agent_keys = vec![ADMIN_KEY.into()], "both"),
        (|s| s.default_trust = 101, "default_trust"),
        (|s| s.audit_days = Some(0), "audit_days"),
        (|s| s.token_seconds = 0, "token_seconds"),
        (|s| s.policies.extend([("a".into(), "no-such.rego".into())]), "no-such.rego"),
    ];
    for (spoil, cause) in faults {
        let mut settings = settings();
        spoil(&mut settings);
        let error = PolicyService::new(&database, settings).await.unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
    assert!(!format!("{:?}", World::new().await.service).contains(ADMIN_KEY));
}

#[tokio::test]
async fn a_policy_file_has_its_own_id_and_can_be_reloaded() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "package p\nallow := true").unwrap();
    let mut world = World::new().await;
    let mut settings = settings();
    settings.policies.insert("door".into(), file.path().into());
    world.service = PolicyService::new(&world.service.database, settings).await.unwrap();
    world.policy = "door".into();

    std::fs::write(&file, "package p\nallow :=").unwrap();
    assert!(world.service.reload().is_err());
    assert!(world.decide(&world.token().await).await.is_allowed());
    std::fs::write(&file, "package p\nallow := false").unwrap();
    world.service.reload().unwrap();
    assert!(!world.decide(&world.token().await).await.is_allowed());
}

#[tokio::test]
async fn what_version_1_stored_still_opens() {
    let database = Database::temporary().await.unwrap();
    database.migrate(&Schema { name: SCHEMA.name, steps: &SCHEMA.steps[..1] }).await.unwrap();
    sqlx::raw_sql(include_str!("version-1.sql")).execute(database.pool()).await.unwrap();
    let service = PolicyService::new(&database, settings()).await.unwrap();
    let service = service.with_clock(Elapsed::default());

    let did: Did = "did:web:agents.example.com:triage".parse().unwrap();
    assert_eq!(service.registration(&did).await.unwrap().credential().as_str(), "vc_stored");
    assert_eq!(service.audit_log(Some(&did), 10).await.unwrap()[0]["eventType"], "REGISTER");
    let question = DecisionRequest::new(did, "policy_stored");
    assert!(service.decide(&Token::new("token_stored"), &question).await.unwrap().is_allowed());
}
