//! A network between a store and its server that loses and delays what it carries.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

/// Hits the next script that is sent.
#[derive(Clone, Copy)]
pub(super) enum Fault {
    /// The script runs, and the connection closes in place of its answer.
    Cut,
    /// The script runs, this connection never answers again, and the network goes down.
    LoseAnswer,
    /// The script is held back, and this connection never answers again.
    Delay,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) fault: Option<Fault>,
    /// New connections are closed at once.
    pub(super) down: bool,
    /// How many requests were sent.
    pub(super) requests: usize,
    held: Option<(TcpStream, Vec<u8>)>,
}

pub(super) struct Proxy {
    pub(super) url: String,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub(super) fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("redis://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().filter(|_| !shared.lock().unwrap().down) {
                let state = shared.clone();
                thread::spawn(move || carry(client, port, &state));
            }
        });
        Self { url, state }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Delivers what was held back, and waits until the server has run it.
    pub(super) fn release(&self) {
        let (mut server, request) = self.state().held.take().expect("a request that was held");
        exchange(&mut server, &request).unwrap();
    }
}

fn carry(mut client: TcpStream, port: u16, state: &Mutex<State>) -> io::Result<()> {
    let connect = || TcpStream::connect(("127.0.0.1", port));
    let mut server = connect()?;
    let (mut answers, mut back) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut answers, &mut back));
    let mut buffer = [0; 65_536];
    while let length @ 1.. = client.read(&mut buffer)? {
        let request = &buffer[..length];
        let mut state = state.lock().unwrap();
        state.requests += 1;
        let Some(fault) = state.fault.take_if(|_| request.windows(4).any(|word| word == b"EVAL"))
        else {
            server.write_all(request)?;
            continue;
        };
        match fault {
            Fault::Delay => state.held = Some((connect()?, request.to_vec())),
            Fault::Cut | Fault::LoseAnswer => exchange(&mut connect()?, request)?,
        }
        state.down = matches!(fault, Fault::LoseAnswer);
        drop(state);
        if matches!(fault, Fault::Cut) {
            client.shutdown(Shutdown::Both)?;
        }
        io::copy(&mut client, &mut io::sink())?;
    }
    server.shutdown(Shutdown::Both)
}

fn exchange(server: &mut TcpStream, request: &[u8]) -> io::Result<()> {
    server.write_all(request)?;
    let mut kind = [0];
    server.read_exact(&mut kind)?;
    assert_eq!(&kind, b":", "the script did not run");
    Ok(())
}
