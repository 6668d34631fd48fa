//! A company that runs a service from `ack init` in `pay/`, and a proxy in `shop/`.

use std::fs::{self, File};
use std::process::Command;

use serde_json::Value;

use crate::relay::Relay;
use crate::shop::Shop;
use crate::user::{Run, Service, User, eventually};

pub(crate) struct Company {
    service: Option<Service>,
    proxy: Option<Service>,
    pub(crate) pay: Relay,
    pub(crate) shop: Relay,
    _upstream: Shop,
    pub(crate) user: User,
}

impl Company {
    /// `flags` are for `ack init`. Nothing runs yet.
    pub(crate) fn new(flags: &str) -> Self {
        let (user, pay, shop, upstream) = (User::new(), Relay::new(), Relay::new(), Shop::free());
        let init = format!("init --config pay/ack.toml --origin {} --listen 127.0.0.1:0", pay.url);
        user.ack(&format!("{init} {flags}")).ok();
        user.ack("identity new --agent owner").ok();
        let proxy = format!(
            "origin = '{}'\nlisten = '127.0.0.1:0'\nallow_loopback = true\nupstream = '{}'\n\
             trust = 'any'\nreceipt_issuer = '{}'\n",
            shop.url, upstream.url, pay.url
        );
        let route = |method, price| {
            format!("[[route]]\npath = '/bytes'\nmethods = ['{method}']\nprice = '{price}'\n")
        };
        user.write("shop/proxy.toml", proxy + &route("GET", "0.05 USD") + &route("POST", "12 USD"));
        Self { service: None, proxy: None, pay, shop, _upstream: upstream, user }
    }

    /// The service runs, and so does the shop.
    pub(crate) fn open() -> Self {
        let mut company = Self::new("");
        company.start();
        company.open_shop();
        company
    }

    /// In a line, `PAY` and `SHOP` stand for their URLs, and `CONFIG` for the service's file.
    pub(crate) fn ack(&self, line: &str) -> Run {
        self.user.ack(&self.expand(line))
    }

    fn expand(&self, line: &str) -> String {
        let line = line.replace(" PAY", &format!(" {}", self.pay.url));
        line.replace(" SHOP", &format!(" {}", self.shop.url))
            .replace(" CONFIG", " --config pay/ack.toml")
    }

    fn spawn(&self, line: &str, log: &str) -> Service {
        let log = File::create(self.user.path(log)).unwrap();
        Service::of(self.user.command(&self.expand(line)).stderr(log).spawn().unwrap())
    }

    pub(crate) fn start(&mut self) {
        self.start_with("serve CONFIG");
    }

    /// Its log goes to `serve.log`.
    pub(crate) fn start_with(&mut self, line: &str) {
        let service = self.spawn(&format!("{line} --json"), "serve.log");
        self.pay.lead_to(Some(&service.address));
        self.service = Some(service);
    }

    pub(crate) fn open_shop(&mut self) {
        let proxy = self.spawn("proxy --config shop/proxy.toml --json", "proxy.log");
        self.shop.lead_to(Some(&proxy.address));
        self.proxy = Some(proxy);
    }

    /// As a power cut would.
    pub(crate) fn kill(&mut self) {
        self.pay.lead_to(None);
        self.service = None;
    }

    pub(crate) fn kill_shop(&mut self) {
        self.shop.lead_to(None);
        self.proxy = None;
    }

    fn signal(&self, name: &str) {
        let line = format!("kill -{name} {}", self.service.as_ref().unwrap().child.id());
        assert!(Command::new("sh").args(["-c", &line]).status().unwrap().success());
    }

    pub(crate) fn stop(&mut self) {
        self.signal("TERM");
        assert!(self.service.as_mut().unwrap().child.wait().unwrap().success());
        self.kill();
    }

    /// Sends SIGHUP, and waits for the last line that it logs.
    pub(crate) fn reload(&self) {
        let count = || {
            let log = self.user.read("serve.log");
            log.matches("owners again").count() + log.matches("limits stay as they were").count()
        };
        let before = count();
        self.signal("HUP");
        eventually(|| (count() > before).then_some(()));
    }

    pub(crate) fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.user.read(file);
        assert!(text.contains(old), "{text}");
        self.user.write(file, text.replace(old, new));
    }

    pub(crate) fn remove(&self, name: &str) {
        let path = self.user.path(name);
        if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.unwrap();
    }

    /// A new agent of the owner's, in the folder `name`, with 20 USD. Yields its DID.
    pub(crate) fn hire(&self, name: &str) -> String {
        let did = self.ack(&format!("identity new --agent {name}")).ok();
        self.enrol(name, &did, "owner").ok();
        self.ack(&format!("ledger deposit {did} '20 USD' --reference wire-{name} CONFIG")).ok();
        did
    }

    /// The agent in the folder `name` asks for a credential, with the consent of `owner`.
    pub(crate) fn enrol(&self, name: &str, did: &str, owner: &str) -> Run {
        let consent = self.ack(&format!("credential consent {did} PAY --agent {owner}")).ok();
        self.user
            .ack_with(&self.expand(&format!("credential request PAY - --agent {name}")), &consent)
    }

    /// Five cents' worth.
    pub(crate) fn buy(&self, name: &str) -> Run {
        self.ack(&format!("call SHOP/bytes --agent {name} --wallet PAY --budget '100 USD' --json"))
    }

    pub(crate) fn cents(&self, did: &str) -> u64 {
        let balances =
            &self.ack(&format!("ledger balance {did} CONFIG --json")).json(0)["balances"];
        balances[0]["amount"].as_str().map_or(0, |cents| cents.parse().unwrap())
    }

    /// What `ack inspect` finds of the token in `file`.
    pub(crate) fn inspect(&self, file: &str) -> Value {
        serde_json::from_str(&self.ack(&format!("inspect {file} --allow-loopback --json")).out)
            .unwrap()
    }

    pub(crate) fn is_revoked(&self, file: &str) -> bool {
        let error = &self.inspect(file)["error"];
        assert!(
            error.is_null() || error["code"].as_str().unwrap().ends_with("_revoked"),
            "{error}"
        );
        !error.is_null()
    }
}
