//! The service when it runs out of disk or of files.

use std::io::{Read, Write};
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
