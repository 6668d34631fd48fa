//! An address that stays while the server behind it is stopped and started again.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{io, thread};

pub(crate) struct Relay {
    pub(crate) url: String,
    behind: Arc<Mutex<Option<String>>>,
}

impl Relay {
    pub(crate) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://localhost:{}", listener.local_addr().unwrap().port());
        let behind = Arc::new(Mutex::new(None::<String>));
        let target = Arc::clone(&behind);
        thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let address = target.lock().unwrap().clone();
                if let Some(Ok(server)) = address.map(TcpStream::connect) {
                    pass(caller.try_clone().unwrap(), server.try_clone().unwrap());
                    pass(server, caller);
                }
            }
        });
        Self { url, behind }
    }

    pub(crate) fn lead_to(&self, address: Option<&str>) {
        *self.behind.lock().unwrap() = address.map(str::to_owned);
    }
}

fn pass(mut from: TcpStream, mut to: TcpStream) {
    thread::spawn(move || {
        to.set_nodelay(true).ok();
        io::copy(&mut from, &mut to).ok();
        to.shutdown(Shutdown::Both).ok();
    });
}
