//! The Model Context Protocol over a pair of pipes: JSON-RPC, one message a line.

use std::collections::HashMap;
use std::io;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::task::{AbortHandle, JoinSet};

use super::buyer::Buyer;
use super::tools::{self, Tool};

/// The revisions that begin with `initialize`, the latest first. Later clients fall back to them.
const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const MAX_LINE_BYTES: usize = 8 << 20;
const MAX_CALLS: usize = 64;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;

pub(super) async fn serve(
    buyer: Buyer,
    input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut lines = Lines { input: BufReader::new(input), line: Vec::new(), is_skipping: false };
    let mut session = Session { buyer, calls: JoinSet::new(), by_id: HashMap::new() };
    let mut is_open = true;
    loop {
        let reply = tokio::select! {
            line = lines.next(), if is_open => match line? {
                Line::Whole(line) => session.receive(&line),
                Line::TooLong => {
                    let message = format!("a message is over {MAX_LINE_BYTES} bytes");
                    Some(error(&Value::Null, INVALID_REQUEST, &message))
                }
                Line::End => {
                    is_open = false;
                    None
                }
            },
            Some(ended) = session.calls.join_next() => {
                session.by_id.retain(|_, call| !call.is_finished());
                // A call that was cancelled gets no answer.
                ended.ok()
            }
            else => return Ok(()),
        };
        if let Some(reply) = reply {
            output.write_all(format!("{reply}\n").as_bytes()).await?;
            output.flush().await?;
        }
    }
}

struct Lines<R> {
    input: BufReader<R>,
    /// Kept here, so that nothing is lost when the reading is interrupted.
    line: Vec<u8>,
    is_skipping: bool,
}

enum Line {
    Whole(Vec<u8>),
    TooLong,
    End,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    async fn next(&mut self) -> io::Result<Line> {
        loop {
            let room = (MAX_LINE_BYTES + 1).saturating_sub(self.line.len()) as u64;
            (&mut self.input).take(room).read_until(b'\n', &mut self.line).await?;
            let line = std::mem::take(&mut self.line);
            let is_cut = line.len() > MAX_LINE_BYTES && !line.ends_with(b"\n");
            match (std::mem::replace(&mut self.is_skipping, is_cut), is_cut) {
                _ if line.is_empty() => return Ok(Line::End),
                (false, true) => return Ok(Line::TooLong),
                (false, false) if !line.trim_ascii().is_empty() => return Ok(Line::Whole(line)),
                _ => {}
            }
        }
    }
}

struct Session {
    buyer: Buyer,
    calls: JoinSet<Value>,
    by_id: HashMap<String, AbortHandle>,
}

impl Session {
    /// The reply, if there is one right away.
    fn receive(&mut self, line: &[u8]) -> Option<Value> {
        let Ok(mut message) = serde_json::from_slice::<Value>(line) else {
            return Some(error(&Value::Null, PARSE_ERROR, "the line is not JSON"));
        };
        if !message.is_object() {
            return Some(error(&Value::Null, INVALID_REQUEST, "send one JSON-RPC message a line"));
        }
        let (id, params) = (message["id"].take(), message["params"].take());
        let result = match (message["method"].as_str()?, id.is_null()) {
            ("notifications/cancelled", true) => {
                self.by_id.remove(&params["requestId"].to_string())?.abort();
                return None;
            }
            (_, true) => return None,
            ("initialize", _) => greeting(&params),
            ("ping", _) => json!({}),
            ("tools/list", _) => json!({"tools": tools::list()}),
            ("tools/call", _) => return self.start(id, params),
            _ => return Some(error(&id, METHOD_NOT_FOUND, "the wallet has no such method")),
        };
        Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
    }

    fn start(&mut self, id: Value, params: Value) -> Option<Value> {
        let Some(tool) = params["name"].as_str().and_then(Tool::named) else {
            return Some(error(&id, INVALID_PARAMS, "the wallet has no such tool"));
        };
        if self.calls.len() >= MAX_CALLS {
            return Some(error(&id, INTERNAL_ERROR, &format!("{MAX_CALLS} calls are under way")));
        }
        let (buyer, name) = (self.buyer.clone(), id.to_string());
        let call = self.calls.spawn(async move {
            let result = tool.call(&buyer, &params["arguments"]).await;
            json!({"jsonrpc": "2.0", "id": id, "result": result})
        });
        self.by_id.insert(name, call);
        None
    }
}

fn greeting(params: &Value) -> Value {
    let version = VERSIONS.into_iter().find(|version| params["protocolVersion"] == *version);
    json!({
        "protocolVersion": version.unwrap_or(VERSIONS[0]),
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "ack-wallet", "version": env!("CARGO_PKG_VERSION")},
    })
}

fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}
