//! A server in a process of its own.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::process::{Child, Command};

/// An address on loopback on which nothing listens.
pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr()).expect("a port on loopback")
}

/// A program or folder that `benches/run` has installed, and names in this variable.
pub fn installed(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable);
    path.unwrap_or_else(|| panic!("{variable} is not set; start this through benches/run")).into()
}

/// A running server. Dropping it kills it.
#[derive(Debug)]
pub struct Process(Child);

impl Process {
    /// Starts a server, and waits until it listens on `address`.
    pub async fn serve(command: &mut Command, address: SocketAddr) -> Self {
        let started = command.stdout(Stdio::null()).kill_on_drop(true).spawn();
        let mut child = started.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        for _ in 0..1200 {
            assert!(child.try_wait().expect("a child").is_none(), "{command:?} has ended");
            if TcpStream::connect(address).await.is_ok() {
                return Self(child);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("{command:?} does not listen on {address}");
    }

    /// Its id.
    pub fn id(&self) -> u32 {
        self.0.id().expect("the server runs")
    }

    /// The CPU time of all its threads so far, to a hundredth of a second. It needs Linux.
    pub fn cpu_time(&self) -> Duration {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.id())).expect("/proc");
        // After the name come the state and ten other fields, and then user and system time.
        let times = stat.rsplit_once(") ").expect("a name").1.split(' ').skip(11).take(2);
        Duration::from_millis(10 * times.map(|it| it.parse::<u64>().expect("ticks")).sum::<u64>())
    }
}
