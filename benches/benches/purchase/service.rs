//! `ack serve` with the ledger, on a database of its own.

use std::path::Path;
use std::process::Stdio;

use ack_axum::proto::Did;
use ack_axum::sql;
use ack_benches::{Process, free_address, installed};
use tempfile::TempDir;
use tokio::process::Command;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Engine {
    Sqlite,
    Postgres,
}

pub(crate) struct Service {
    pub(crate) origin: String,
    pub(crate) process: Process,
    program: Box<Path>,
    folder: TempDir,
}

async fn run(command: &mut Command) -> String {
    let output = command.output().await.expect("the program starts");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("text")
}

async fn new_postgres_database() -> String {
    let server = installed("ACK_BENCH_POSTGRES").to_string_lossy().into_owned();
    let name = format!("bench_{}", uuid::Uuid::new_v4().simple());
    run(Command::new("psql").args([&server, "-c", &format!("CREATE DATABASE {name}")])).await;
    format!("{}/{name}", server.rsplit_once('/').expect("a URL with a database").0)
}

impl Service {
    /// Runs the program that the environment variable names.
    pub(crate) async fn start(variable: &str, engine: Engine) -> Self {
        // The build's folder is on a real disk, and the system's may be in memory.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a folder");
        let (program, address) = (installed(variable), free_address());
        let origin = format!("http://{address}");
        let database = match engine {
            Engine::Sqlite => "ack.db".to_owned(),
            Engine::Postgres => new_postgres_database().await,
        };
        let settings = format!(
            r#"origin = "{origin}"
            listen = "{address}"
            database = "{database}"
            allow_loopback = true
            [receipts]
            [ledger]
            [payments]
            payers = "any"
            limits = {{ deny_above = ["100 USD"] }}"#
        );
        std::fs::write(folder.path().join("ack.toml"), settings).expect("a file");
        let log = std::fs::File::create(folder.path().join("log")).expect("a file");
        let mut serve = Command::new(&program);
        serve.arg("serve").current_dir(&folder).stderr(Stdio::from(log));
        let process = Process::serve(&mut serve, address).await;
        Self { origin, process, program: program.into(), folder }
    }

    /// Runs `ack ledger`.
    pub(crate) async fn ledger(&self, action: &str, account: &Did, rest: &[&str]) -> String {
        let mut command = Command::new(&*self.program);
        run(command.args(["ledger", action, account.as_str()]).args(rest).current_dir(&self.folder))
            .await
    }

    /// The size of the SQLite database, once its log has been written into it.
    pub(crate) async fn bytes(&self) -> f64 {
        let path = self.folder.path().join("ack.db");
        let database = sql::Database::sqlite(&path).await.expect("the database opens");
        database.close().await.expect("a checkpoint");
        path.metadata().expect("the file").len() as f64
    }
}
