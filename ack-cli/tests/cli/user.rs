//! A user with an empty folder, and the services that they start.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct User(TempDir);

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Run {
    pub(crate) fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let code = output.status.code().expect("no signal ended it");
        Self { code, out: text(&output.stdout), err: text(&output.stderr) }
    }

    /// The output of a run that succeeded, without its line end.
    #[track_caller]
    pub(crate) fn ok(&self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.out.trim_end().to_owned()
    }

    #[track_caller]
    pub(crate) fn json(&self, code: i32) -> Value {
        assert_eq!(self.code, code, "{self:#?}");
        serde_json::from_str(&self.out).unwrap()
    }

    #[track_caller]
    pub(crate) fn fails(&self, code: i32, cause: &str) -> &Self {
        assert!(self.code == code && self.err.contains(cause), "not {code}, {cause:?}: {self:#?}");
        self
    }

    #[track_caller]
    pub(crate) fn hides(&self, secret: &str) {
        assert!(!self.out.contains(secret) && !self.err.contains(secret), "{self:#?}");
    }
}

impl User {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The words are split at spaces, except between single quotes.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ack"));
        for (n, stretch) in line.split('\'').enumerate() {
            if n % 2 == 0 {
                command.args(stretch.split_whitespace())
            } else {
                command.arg(stretch)
            };
        }
        command.current_dir(&self.0).env_clear().env("ACK_HOME", self.path("home"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn ack(&self, line: &str) -> Run {
        Run::of(self.command(line).spawn().unwrap())
    }

    pub(crate) fn ack_with(&self, line: &str, input: &str) -> Run {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        Run::of(child)
    }

    pub(crate) fn dev(&self) -> Service {
        self.serve("--dev --port 0")
    }

    /// Its log goes to `serve.log`.
    pub(crate) fn serve(&self, flags: &str) -> Service {
        let log = File::create(self.path("serve.log")).unwrap();
        Service::of(self.command(&format!("serve --json {flags}")).stderr(log).spawn().unwrap())
    }
}

impl Service {
    /// Waits until the process says where it listens.
    pub(crate) fn of(mut child: Child) -> Self {
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let said: Value = serde_json::from_str(&line).unwrap();
        let text = |name: &str| said[name].as_str().unwrap_or_else(|| panic!("{said}")).to_owned();
        Self { child, did: text("did"), url: text("origin"), address: text("address") }
    }
}

pub(crate) struct Service {
    pub(crate) child: Child,
    pub(crate) did: String,
    pub(crate) url: String,
    pub(crate) address: String,
}

impl Drop for Service {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[track_caller]
pub(crate) fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(50));
    }
}
