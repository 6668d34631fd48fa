//! `ack proxy`.

mod monitor;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use ack_axum::proto::Did;
use ack_gateway::ProxySettings;
use serde_json::json;
use tokio::net::TcpListener;

use crate::failure::Failure;
use crate::folder::{self, Folder};
use crate::output::{self, Output};
use crate::{daemon, party, settings_file};

/// Where `ack serve --dev` listens.
const DEV_SERVICES: &str = "http://localhost:4000";

/// Sell a server in any language: check callers and take payment in front of it
///
/// The server gets the caller, its owner and the payment in the headers ACK-Caller, ACK-Owner and
/// ACK-Payment, and signed in ACK-Assertion. SIGHUP reads the file again. SIGTERM or Ctrl-C lets
/// requests finish and stops. Logs go to standard error, filtered by RUST_LOG.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ack proxy --to http://127.0.0.1:8000 --price \"0.05 USD\" --dev
  ack proxy --config /etc/ack/proxy.toml --check

A small proxy.toml:
  origin = \"https://api.example.com\"
  upstream = \"http://127.0.0.1:8000\"
  trust = \"any\"
  receipt_issuer = \"https://pay.example.com\"
  [[route]]
  path = \"/report\"
  price = \"0.05 USD\"")]
pub(crate) struct Proxy {
    /// The file with the routes and their prices
    #[arg(long, value_name = "FILE", default_value = "proxy.toml")]
    config: PathBuf,
    /// Check the file, list its routes and stop. Its key, store and books are left alone
    #[arg(long)]
    check: bool,
    /// Sell every path at one price, on localhost, to any signed caller. No file is read
    #[arg(long, conflicts_with_all = ["config", "check"], requires_all = ["to", "price"])]
    dev: bool,
    /// With --dev: the server to sell
    #[arg(long, value_name = "URL", requires = "dev")]
    to: Option<String>,
    /// With --dev: what a request costs, such as "0.05 USD"
    #[arg(long, value_name = "AMOUNT", requires = "dev")]
    price: Option<String>,
    /// With --dev: the port, or 0 for any [default: 3000]
    #[arg(long, requires = "dev")]
    port: Option<u16>,
    /// With --dev: whose receipts count [default: those of `ack serve --dev`]
    #[arg(long, value_name = "URL", requires = "dev", value_parser = party::did)]
    receipt_issuer: Option<Did>,
}

impl Proxy {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        daemon::start_logging(out)?;
        crate::network::note_if_chosen();
        if let Some((to, price)) = self.to.as_deref().zip(self.price.as_deref()) {
            let listener = daemon::bind(([127, 0, 0, 1], self.port.unwrap_or(3000)).into()).await?;
            let issuer = self.receipt_issuer.as_ref().map_or(DEV_SERVICES, Did::as_str);
            let text = dev_settings(listener.1.port(), to, price, issuer)?;
            let read = || ProxySettings::parse(&text).map_err(Failure::usage);
            let settings = read()?;
            if !out.json {
                let origin = settings.origin();
                output::note(format_args!(
                    "to buy: ack call {origin}/ --wallet {issuer} --budget \"1.00 USD\""
                ));
            }
            return serve(listener, settings, read, out).await;
        }
        if self.config != Path::new("-") && !self.config.exists() {
            let cause = "no such file; name one with --config, or try --dev with --to and --price";
            return Err(Failure::file(&self.config, cause));
        }
        let path = settings_file::enter_folder(&self.config)?;
        let read = || {
            let text = settings_file::read(&path, &self.config)?;
            ProxySettings::parse(&text).map_err(|error| {
                settings_file::mistake(&self.config, &text, error.offset(), &error.to_string())
            })
        };
        let settings = read()?;
        if self.check {
            let (origin, address) = (settings.origin(), settings.listen());
            let routes: Vec<_> = settings.routes().collect();
            let verdict = format!("the file is good for {origin} on {address}");
            let lines = [verdict].into_iter().chain(routes.iter().map(|line| format!("  {line}")));
            let did = Did::from_url(origin)?;
            let json = json!({"did": did, "origin": origin, "address": address, "routes": routes});
            return out.result(&json, lines);
        }
        serve(daemon::bind(settings.listen()).await?, settings, read, out).await
    }
}

/// The file that `--dev` stands for.
fn dev_settings(port: u16, to: &str, price: &str, issuer: &str) -> Result<String, Failure> {
    let dir = folder::home("dev")?.join(format!("proxy-{port}"));
    let (dir, origin) = (dir.to_string_lossy().into_owned(), format!("http://localhost:{port}"));
    let settings = toml::toml! {
        origin = origin
        agent = dir
        allow_loopback = true
        upstream = to
        trust = "any"
        receipt_issuer = issuer
        [[route]]
        path = "/*"
        price = price
    };
    Ok(settings.to_string())
}

async fn serve(
    (listener, address): (TcpListener, SocketAddr),
    settings: ProxySettings,
    read: impl Fn() -> Result<ProxySettings, Failure>,
    out: Output,
) -> Result<(), Failure> {
    let proxy = ack_gateway::Proxy::open(&settings).await?;
    let agent = proxy.agent();
    Folder::at(settings.folder()).note_did(agent.did());
    let monitor = match settings.monitor() {
        Some(address) => Some(monitor::start(address, &proxy).await?),
        None => None,
    };
    drop(settings);
    let stop = daemon::signals(|| match read().and_then(|new| Ok(proxy.reload(&new)?)) {
        Ok(()) => tracing::info!("read the settings again"),
        Err(failure) => tracing::error!(cause = failure.message, "the settings stay as they were"),
    })?;
    let (did, origin) = (agent.did(), agent.origin());
    let json = json!({"did": did, "origin": origin, "address": address, "monitor": monitor});
    out.result(&json, [format!("selling as {did} on {address}")])?;
    daemon::serve_until(stop, |stopping| proxy.clone().serve(listener, stopping.begun())).await;
    Ok(())
}
