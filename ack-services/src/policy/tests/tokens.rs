use super::*;

const USED: &str = "the token is unknown, or has been used";

/// Two instances on one database, and 32 uses of one token at once.
async fn race(database: Database) {
    let world = World::on(&database).await;
    let other = PolicyService::new(&database, settings()).await.unwrap();
    let instances = [world.service.clone(), other.with_clock(Elapsed::default())];
    let token = world.token().await;
    let mut uses = tokio::task::JoinSet::new();
    for service in instances.into_iter().cycle().take(32) {
        let (token, question) = (token.clone(), world.question());
        uses.spawn(async move { service.decide(&token, &question).await.unwrap() });
    }
    let decisions = uses.join_all().await;
    assert_eq!(decisions.iter().filter(|decision| decision.is_allowed()).count(), 1);
    assert_eq!(decisions.iter().filter(|decision| decision.reason() == Some(USED)).count(), 31);
    assert_eq!(world.service.audit_log(Some(world.agent.did()), 100).await.unwrap().len(), 34);
    api::lists_are_filtered_and_paged(&world).await;
    the_log_is_pruned_only_by_its_setting(world).await;
}

async fn the_log_is_pruned_only_by_its_setting(mut world: World) {
    const DAY: u64 = 86_400;
    let entries_at = async |world: &World, elapsed| {
        world.elapsed.0.store(elapsed, Ordering::SeqCst);
        world.service.issue(&world.wish()).await.unwrap().ok();
        world.service.audit_log(None, 1000).await.unwrap().len()
    };
    let old = world.service.audit_log(None, 1000).await.unwrap().len();
    assert_eq!(entries_at(&world, 1000 * DAY).await, old + 1);
    world.service.settings = Arc::new(PolicySettings { audit_days: Some(2), ..settings() });
    assert_eq!(entries_at(&world, 1002 * DAY).await, 2);
    assert_eq!(entries_at(&world, 1002 * DAY + 1).await, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_is_good_once() {
    race(Database::temporary().await.unwrap()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an empty PostgreSQL database at ACK_TEST_POSTGRES"]
async fn a_token_is_good_once_on_postgres() {
    race(Database::open(&std::env::var("ACK_TEST_POSTGRES").unwrap()).await.unwrap()).await;
}

#[tokio::test]
async fn a_token_expires_and_is_swept_away() {
    let world = World::new().await;
    let (early, late, forgotten) = (world.token().await, world.token().await, world.token().await);
    world.elapsed.0.store(59, Ordering::SeqCst);
    assert!(world.decide(&early).await.is_allowed());
    world.elapsed.0.store(60, Ordering::SeqCst);
    assert_eq!(world.decide(&late).await, Decision::deny("the token has expired"));
    world.elapsed.0.store(4000, Ordering::SeqCst);
    world.token().await;
    assert_eq!(world.decide(&forgotten).await, Decision::deny(USED));
}

#[tokio::test]
async fn a_token_is_for_one_agent() {
    let world = World::new().await;
    let other = world.service.register(&NewAgent::new("other", ["delegate"])).await.unwrap();
    let theirs = TokenRequest::new(&other, "delegate", "llm://responses");
    let token = world.service.token(&theirs).await.unwrap();
    assert_eq!(world.decide(&token).await, Decision::deny("the token belongs to another agent"));

    let borrowed = Registration::new(world.agent.did().clone(), other.credential().clone());
    let error = world.service.token(&TokenRequest::new(&borrowed, "a", "b")).await.unwrap_err();
    assert!(error.to_string().contains("not its credential"));
}

#[tokio::test]
async fn the_operators_changes_reach_tokens_already_issued() {
    let world = World::new().await;
    let (service, did) = (&world.service, world.agent.did());
    let tokens = [world.token().await, world.token().await, world.token().await];
    service.set_trust(did, 44).await.unwrap();
    assert_eq!(world.decide(&tokens[0]).await, Decision::deny("trust is too low"));
    service.set_trust(did, 45).await.unwrap();
    assert_eq!(world.decide(&tokens[0]).await, Decision::deny(USED));
    service.set_capabilities(did, ["read"]).await.unwrap();
    assert_eq!(world.decide(&tokens[1]).await, Decision::from(false));
    service.set_active(did, false).await.unwrap();
    assert_eq!(world.decide(&tokens[2]).await, Decision::deny("the agent is inactive"));
    assert!(service.token(&world.wish()).await.is_err());
    assert_eq!(service.set_trust(did, 101).await.unwrap_err().kind(), ErrorKind::Invalid);
}

#[tokio::test]
async fn the_log_holds_every_decision_and_no_secret() {
    let mut world = World::new().await;
    let token = world.token().await;
    let claims = serde_json::from_value(json!({"trust": 100})).unwrap();
    let question = world.question().with_context(claims);
    assert!(world.service.decide(&token, &question).await.unwrap().is_allowed());
    world.policy = world.service.upload_policy("package p\nallow := 1").await.unwrap();
    assert!(world.service.decide(&world.token().await, &world.question()).await.is_err());

    let log = world.service.audit_log(Some(world.agent.did()), 10).await.unwrap();
    let events: Vec<_> = log.iter().map(|entry| entry["eventType"].as_str().unwrap()).collect();
    assert_eq!(events, ["POLICY", "AUTH", "POLICY", "AUTH", "REGISTER"]);
    assert_eq!(log[0]["details"]["error"], "the rule `allow` is not a boolean");
    assert_eq!((&log[2]["input"]["trust"], &log[2]["allow"]), (&json!(50), &json!(true)));
    let text = json!(log).to_string();
    assert!(!text.contains(token.as_str()) && !text.contains(world.agent.credential().as_str()));
}

#[tokio::test]
async fn nothing_is_allowed_that_the_log_cannot_hold() {
    let world = World::new().await;
    let token = world.token().await;
    sqlx::raw_sql("DROP TABLE policy_audit").execute(world.service.database.pool()).await.unwrap();
    assert!(world.service.decide(&token, &world.question()).await.is_err());
}

#[tokio::test]
async fn a_question_that_cannot_be_asked_spends_no_token() {
    let world = World::new().await;
    let token = world.token().await;
    let huge = serde_json::from_value(json!({"a": "a".repeat(64 << 10)})).unwrap();
    let unknown = DecisionRequest::new(world.agent.did().clone(), "nope");
    for question in [unknown, world.question().with_context(huge)] {
        assert!(world.service.decide(&token, &question).await.is_err());
    }
    assert!(world.decide(&token).await.is_allowed());
}
