//! Reads the server's settings, and warns of those under which it forgets.

use redis::{InfoDict, Value};

use super::link::Link;
use crate::store::StoreError;

/// What `INFO` says on each primary. Nothing, where the user may not ask.
pub(super) async fn info(link: &Link) -> Vec<InfoDict> {
    let texts = match link.send(&redis::cmd("INFO")).await {
        Ok(Value::Map(nodes)) => nodes.into_iter().map(|(_, text)| text).collect(),
        answer => Vec::from_iter(answer.ok()),
    };
    texts.into_iter().filter_map(|text| redis::from_redis_value(text).ok()).collect()
}

/// A managed service may spread its keys behind one address, and forbid `CLUSTER` or `INFO`.
pub(super) async fn is_cluster(link: &Link) -> Result<bool, StoreError> {
    link.ready().await?;
    if info(link).await.iter().any(|info| info.get("cluster_enabled") == Some(0)) {
        return Ok(false);
    }
    Ok(link.send::<Value>(redis::cmd("CLUSTER").arg("SLOTS")).await.is_ok())
}

pub(super) async fn warn(link: &Link) {
    let setting = link.send(redis::cmd("CONFIG").arg("GET").arg("appendfsync")).await;
    let fsync: Option<std::collections::HashMap<String, String>> = setting.ok();
    let fsync = fsync.as_ref().and_then(|setting| setting.get("appendfsync"));
    for risk in risks(&info(link).await, fsync.map(String::as_str)) {
        tracing::warn!(address = link.address, "Redis {risk}");
    }
}

fn risks(nodes: &[InfoDict], fsync: Option<&str>) -> Vec<&'static str> {
    const EVICTS: &str = "evicts records when it is full, and a spent receipt would then work \
        again; set maxmemory-policy noeviction";
    const NO_LOG: &str = "forgets records when it restarts, and a spent receipt would then work \
        again; set appendonly yes and appendfsync always";
    const LATE_SYNC: &str = "answers before a record is on disk, so after a crash a spent receipt \
        may work again; set appendfsync always";
    const UNKNOWN: &str = "does not show all its settings; check that it has maxmemory-policy \
        noeviction, appendonly yes and appendfsync always";

    let differs = |name, wanted: &str| {
        nodes.iter().any(|node| node.get::<String>(name).is_some_and(|value| value != wanted))
    };
    let no_log = differs("aof_enabled", "1");
    let risks = [
        (differs("maxmemory_policy", "noeviction"), EVICTS),
        (no_log, NO_LOG),
        (!no_log && fsync.is_some_and(|fsync| fsync != "always"), LATE_SYNC),
        (nodes.is_empty() || fsync.is_none(), UNKNOWN),
    ];
    risks.into_iter().filter_map(|(applies, risk)| applies.then_some(risk)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unsafe_setting_on_any_node_is_named() {
        let node = |policy, log| {
            InfoDict::new(&format!(
                "# Memory\r\nmaxmemory_policy:{policy}\r\naof_enabled:{log}\r\n"
            ))
        };
        let only = |nodes: &[InfoDict], fsync, advice| {
            let risks = risks(nodes, fsync);
            assert!(risks.len() == 1 && risks[0].contains(advice), "{risks:?}");
        };
        let safe = || node("noeviction", 1);
        assert!(risks(&[safe()], Some("always")).is_empty());
        only(&[safe(), node("volatile-lru", 1)], Some("always"), "set maxmemory-policy");
        only(&[node("noeviction", 0)], Some("everysec"), "set appendonly");
        only(&[safe()], Some("everysec"), "set appendfsync");
        only(&[safe()], None, "does not show");
    }
}
