use tempfile::TempDir;

use super::*;

const CREATE: &str = "CREATE TABLE notes (id AUTO_ID, text TEXT NOT NULL);
                      INSERT INTO notes (text) VALUES ('first')";
const EXTEND: &str = "ALTER TABLE notes ADD COLUMN author TEXT";
const V1: Schema = Schema { name: "notes", steps: &[CREATE] };
const V2: Schema = Schema { name: "notes", steps: &[CREATE, EXTEND] };

async fn notes(database: &Database) -> Vec<(i64, String)> {
    sqlx::query_as("SELECT id, text FROM notes").fetch_all(database.pool()).await.unwrap()
}

async fn start_eight_at_once(location: String) {
    let mut instances = tokio::task::JoinSet::new();
    for _ in 0..8 {
        let location = location.clone();
        instances.spawn(async move {
            let database = Database::open(&location).await.unwrap();
            database.migrate(&V2).await.unwrap();
            assert_eq!(notes(&database).await, [(1, "first".to_owned())]);
        });
    }
    instances.join_all().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn instances_that_start_at_once_migrate_once() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("new folder/50% a?b#c.db");
    start_eight_at_once(path.display().to_string()).await;
    assert!(path.metadata().unwrap().len() > 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL at ACK_TEST_POSTGRES"]
async fn instances_that_start_at_once_migrate_postgres_once() {
    start_eight_at_once(std::env::var("ACK_TEST_POSTGRES").unwrap()).await;
}

#[tokio::test]
async fn an_upgrade_keeps_rows_and_a_downgrade_is_refused() {
    let folder = TempDir::new().unwrap();
    let database = Database::sqlite(folder.path().join("notes.db")).await.unwrap();
    database.migrate(&V1).await.unwrap();
    database.migrate(&V2).await.unwrap();
    assert_eq!(notes(&database).await.len(), 1);
    assert!(database.migrate(&V1).await.unwrap_err().to_string().contains("newer release"));
}

#[tokio::test]
async fn closing_empties_the_log_also_on_the_connection_that_only_made_it() {
    let folder = TempDir::new().unwrap();
    let maker = Database::sqlite(folder.path().join("notes.db")).await.unwrap();
    let writer = Database::sqlite(folder.path().join("notes.db")).await.unwrap();
    writer.migrate(&V1).await.unwrap();
    maker.close().await.unwrap();
    assert_eq!(folder.path().join("notes.db-wal").metadata().unwrap().len(), 0);
    assert_eq!(notes(&writer).await.len(), 1);
}

#[tokio::test]
async fn a_failed_step_leaves_nothing_behind() {
    let folder = TempDir::new().unwrap();
    let database = Database::sqlite(folder.path().join("notes.db")).await.unwrap();
    database.migrate(&Schema { name: "notes", steps: &[CREATE, "nonsense"] }).await.unwrap_err();
    database.migrate(&V1).await.unwrap();
}

#[tokio::test]
async fn a_variable_that_was_not_expanded_makes_no_file() {
    for location in ["${DATABASE_URL}", "$(DATABASE_URL)", "sqlite:$DATA/ack.db"] {
        let error = Database::open(location).await.unwrap_err();
        assert!(error.to_string().contains("not expanded"), "{error}");
    }
}

#[tokio::test]
async fn other_locations_are_refused_without_their_password() {
    for location in ["mysql://ack:hunter2@db/ack", "host=db password=hunter2", ":memory:"] {
        let error = Database::open(location).await.unwrap_err();
        assert_eq!(error.kind(), crate::ErrorKind::Invalid);
        assert!(!error.to_string().contains("hunter2"));
    }
}
