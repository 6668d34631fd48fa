//! Real servers on loopback. `ACK_TEST_REDIS` names the program, `redis-server` by default.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use redis::FromRedisValue;
use tempfile::TempDir;

pub(super) struct Server {
    /// Always plain TCP.
    pub(super) port: u16,
    pub(super) bus_port: u16,
    pub(super) tls_port: u16,
    command: Command,
    child: Option<Child>,
    _dir: TempDir,
}

impl Server {
    /// Starts a durable server, with these further settings.
    pub(super) fn start(settings: &str) -> Self {
        let free = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [port, bus_port, tls_port] = free.map(|socket| socket.local_addr().unwrap().port());
        let dir = tempfile::tempdir().unwrap();
        let settings = format!(
            "bind 127.0.0.1\nport {port}\nappendonly yes\nappendfsync always\n\
             repl-diskless-sync-delay 0\n{}\n",
            settings
                .replace("TLS_PORT", &tls_port.to_string())
                .replace("BUS_PORT", &bus_port.to_string()),
        );
        std::fs::write(dir.path().join("redis.conf"), settings).unwrap();
        let program = std::env::var_os("ACK_TEST_REDIS").unwrap_or("redis-server".into());
        let mut command = Command::new(program);
        command.arg("redis.conf").current_dir(&dir).stdout(Stdio::piped());
        let mut server = Self { port, bus_port, tls_port, command, child: None, _dir: dir };
        server.restart();
        server
    }

    /// Starts three primaries that share all slots.
    pub(super) async fn cluster(settings: &str) -> [Self; 3] {
        let nodes = [(); 3].map(|()| {
            Self::start(&format!("cluster-enabled yes\ncluster-port BUS_PORT\n{settings}"))
        });
        for (node, slots) in nodes.iter().zip(["0 5000", "5001 11000", "11001 16383"]) {
            node.run::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
        }
        for node in &nodes[1..] {
            nodes[0].run::<()>(&format!("CLUSTER MEET 127.0.0.1 {} {}", node.port, node.bus_port));
        }
        let is_up = |node: &Self| node.run::<String>("CLUSTER INFO").contains("cluster_state:ok");
        eventually(async || nodes.iter().all(is_up)).await;
        nodes
    }

    pub(super) fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Runs a command whose words are separated by spaces.
    pub(super) fn run<T: FromRedisValue>(&self, words: &str) -> T {
        let mut connection = redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        redis::Cmd::new().arg(Vec::from_iter(words.split(' '))).query(&mut connection).unwrap()
    }

    pub(super) fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    pub(super) fn restart(&mut self) {
        self.kill();
        let child = self.child.insert(self.command.spawn().expect("a Redis server to run"));
        let mut log = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        assert!(log.any(|line| line.contains("Ready to accept")), "the server did not start");
        std::thread::spawn(move || log.count());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(super) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..1200 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("waited a minute in vain");
}

/// A self-signed certificate for 127.0.0.1, which server and client both show and both trust.
pub(super) struct Certificate(TempDir);

impl Certificate {
    pub(super) fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE \
            -keyout key.pem -out cert.pem";
        let made = Command::new("openssl").args(request.split(' ')).current_dir(&dir).output();
        assert!(made.expect("openssl to run").status.success());
        Self(dir)
    }

    pub(super) fn read(&self, file: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(file)).unwrap()
    }

    pub(super) fn settings(&self) -> String {
        let dir = self.0.path().display();
        format!(
            "tls-port TLS_PORT\ntls-cert-file {dir}/cert.pem\ntls-key-file {dir}/key.pem\n\
             tls-ca-cert-file {dir}/cert.pem"
        )
    }
}
