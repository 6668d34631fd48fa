//! The service when it runs out of disk or of files.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Resource, Rlimit, prlimit};

use crate::serve::{START, get};
use crate::user::{Service, User, eventually};

fn serve_after(user: &User, preparation: &str, log: &str) -> Service {
    user.write("ack.toml", format!("{START}[identity]"));
    let mut shell = Command::new("sh");
    let line = format!("{preparation}; exec \"$0\" serve --json 2>{log}");
    shell.args(["-c", &line, env!("CARGO_BIN_EXE_ack")]).current_dir(user.path(""));
    Service::of(shell.stdout(Stdio::piped()).spawn().unwrap())
}

/// A limit on the size of files plays the full disk, and `/dev/full` the log that is on it.
#[test]
fn a_full_disk_is_reported_and_outlived() {
    let user = User::new();
    let service = serve_after(&user, "trap '' XFSZ", "/dev/full");
    let limit = |current| {
        let limit = Rlimit { current, maximum: None };
        prlimit(Some(Pid::from_child(&service.child)), Resource::Fsize, limit).unwrap();
    };
    let answers = |status: &str| {
        eventually(|| get(&service, "/readyz", "").starts_with(status).then_some(()));
    };
    answers("HTTP/1.1 200");
    limit(Some(1));
    answers("HTTP/1.1 503");
    limit(None);
    answers("HTTP/1.1 200");
}

/// The store stays sound, and the books can still be read.
#[test]
fn a_proxy_whose_books_cannot_be_written_is_not_ready() {
    let user = User::new();
    let rest = "monitor = '127.0.0.1:0'\nupstream = 'http://127.0.0.1:8000'\n\
        [[route]]\npath = '/docs'\nopen = true";
    user.write("proxy.toml", format!("{START}{rest}"));
    let child = user.command("proxy --json").stderr(Stdio::null()).spawn().unwrap();
    let (did, url, address) = Default::default();
    let (mut monitor, mut line) = (Service { child, did, url, address }, String::new());
    BufReader::new(monitor.child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    let said: serde_json::Value = serde_json::from_str(&line).unwrap();
    monitor.address.push_str(said["monitor"].as_str().unwrap());

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let run = |statement: &'static str| {
        runtime.block_on(async {
            let location = user.path("agent/books.db").display().to_string();
            let books = ack_axum::sql::Database::open(&location).await.unwrap();
            sqlx::raw_sql(statement).execute(books.pool()).await.unwrap();
        });
    };
    let answers = |status: &str| {
        eventually(|| get(&monitor, "/readyz", "").starts_with(status).then_some(()));
    };
    answers("HTTP/1.1 200");
    run("CREATE TRIGGER no_room BEFORE INSERT ON ack_probe BEGIN SELECT RAISE(FAIL, 'full'); END");
    answers("HTTP/1.1 503");
    run("DROP TRIGGER no_room");
    answers("HTTP/1.1 200");
}

#[test]
fn idle_connections_give_way_to_a_caller() {
    let user = User::new();
    let service = serve_after(&user, "ulimit -n 200", "serve.log");
    let idle: Vec<_> = (0..300).map(|_| TcpStream::connect(&service.address).unwrap()).collect();
    assert!(get(&service, "/healthz", "").starts_with("HTTP/1.1 200"));
    assert!(!matches!((&idle[0]).read(&mut [0]), Ok(1)));
    assert!(user.read("serve.log").contains("connections are taken"));
}

#[test]
fn a_large_head_is_refused_before_it_ends() {
    let user = User::new();
    let service = serve_after(&user, "true", "serve.log");
    let mut stream = TcpStream::connect(&service.address).unwrap();
    let mut head = b"GET /healthz HTTP/1.1\r\nx: ".to_vec();
    head.resize(64 << 10, b'a');
    stream.write_all(&head).unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 431");
}
