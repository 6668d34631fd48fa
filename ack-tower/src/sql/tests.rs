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

/// 150 rows take statements for 64, 64, 16, 4 and 2 of them.
async fn write_and_find_many_rows(location: &str) {
    const MANY: &str = "CREATE TABLE many (number AUTO_ID, name TEXT NOT NULL UNIQUE, note TEXT)";
    let database = Database::open(location).await.unwrap();
    database.migrate(&Schema { name: "many", steps: &[MANY] }).await.unwrap();
    let mut db = database.lock_all(vec!["b", "a"]).await.unwrap();
    let mut written = Vec::new();
    for count in [0, 150, 1] {
        let numbers = rows::next_numbers(&mut db, "many", count).await.unwrap();
        let row = |n: &i64| [(*n).into(), format!("'{n}").into(), rows::Value::Text(None)];
        let new = numbers.iter().map(row).collect();
        rows::insert(&mut db, "many (number, name, note)", new, "").await.unwrap();
        written.extend(numbers);
    }
    assert_eq!(written, (1..=151).collect::<Vec<_>>());
    for count in [0, 1, 3, 151] {
        let names: Vec<_> = written[..count].iter().map(|n| format!("'{n}")).collect();
        let keys = names.iter().chain(&names).map(String::as_str).chain(["none"]).collect();
        let query = "SELECT number FROM many WHERE name IN (KEYS)";
        let mut found: Vec<(i64,)> = rows::select(&mut db, query, keys).await.unwrap();
        found.sort_unstable();
        assert!(found.iter().map(|(number,)| number).eq(&written[..count]), "{found:?}");
    }
}

#[tokio::test]
async fn many_rows_are_each_written_and_found_once() {
    let folder = TempDir::new().unwrap();
    write_and_find_many_rows(folder.path().join("many.db").to_str().unwrap()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL at ACK_TEST_POSTGRES"]
async fn many_rows_are_each_written_and_found_once_in_postgres() {
    write_and_find_many_rows(&std::env::var("ACK_TEST_POSTGRES").unwrap()).await;
}
