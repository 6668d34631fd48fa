//! A new user's build of the quick start, beside that of the last release.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use ack_benches::table::{Target, compare};
use ack_benches::{Comparison, installed};
use tempfile::TempDir;

fn today() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// A package that is made as the README says, with the versions of today's lock file.
struct Shop(TempDir);

impl Shop {
    fn new(source: &Path) -> Self {
        let shop = Self(tempfile::tempdir().expect("a folder"));
        shop.cargo(["init", "--vcs", "none", "--name", "shop"]);
        let copy = |from: PathBuf, to| std::fs::copy(from, shop.0.path().join(to)).expect("a file");
        copy(today().join("Cargo.lock"), "Cargo.lock");
        copy(source.join("examples/src/bin/quickstart.rs"), "src/main.rs");
        let library = source.join("ack-axum");
        shop.cargo(["add", "ack-axum", "--path", library.to_str().expect("a path in UTF-8")]);
        shop.cargo(["add", "axum", "tokio", "-F", "tokio/full"]);
        shop.cargo(["fetch"]);
        shop
    }

    /// What it prints. No cache of another build is used.
    fn cargo(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> String {
        let mut cargo = Command::new("cargo");
        cargo.arg("--quiet").args(arguments).current_dir(&self.0).stderr(Stdio::inherit());
        cargo.env("CARGO_TARGET_DIR", "target").env("RUSTC_WRAPPER", "");
        // Cargo builds what comes from a registry in this way, and a path otherwise.
        let output = cargo.env("CARGO_INCREMENTAL", "0").output().expect("cargo");
        assert!(output.status.success(), "{cargo:?}");
        String::from_utf8(output.stdout).expect("text")
    }

    fn crates(&self) -> f64 {
        let tree = self.cargo(["tree", "--edges", "normal,build", "--prefix", "none"]);
        let names = tree.lines().map(|line| line.split(' ').take(2).collect::<Vec<_>>());
        names.collect::<BTreeSet<_>>().len() as f64
    }

    fn seconds_to_build(&self) -> f64 {
        let started = Instant::now();
        self.cargo(["build", "--offline"]);
        started.elapsed().as_secs_f64()
    }
}

fn beside_release(job: &str, measure: fn(&Shop) -> f64) {
    let sources = [today(), installed("ACK_RELEASED_SOURCE")];
    let [ours, baseline] = sources.map(|source| measure(&Shop::new(&source)));
    let comparison = Comparison { ours, baseline, ratio: ours / baseline };
    compare(job, "Release `0d18dee`", comparison, Target::AtMost(1.0));
}

pub(crate) fn crates() {
    beside_release("Clean build of the quick start (crates)", Shop::crates);
}

pub(crate) fn clean_build() {
    beside_release("Clean build of the quick start (s)", Shop::seconds_to_build);
}
