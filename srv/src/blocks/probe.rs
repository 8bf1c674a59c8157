//! Runs a block's health probe.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::process::Command;
use troupe_proto::block::Probe;

use super::actor::BlockMsg;
use super::{Block, launch};
use crate::procs::ProcessGroup;
use crate::server::Server;

const INTERVAL: Duration = Duration::from_secs(5);
/// Until its first pass, somebody is probably waiting for the block.
const FIRST_INTERVAL: Duration = Duration::from_millis(200);
/// However short the interval, a probe has this long.
const LEAST_TIME: Duration = Duration::from_secs(2);
const START_TIMEOUT: Duration = Duration::from_secs(30);

pub fn start_timeout(probe: &Probe) -> Duration {
    probe.start_timeout.map_or(START_TIMEOUT, |seconds| seconds.0)
}

/// Tells the block's actor each time that the verdict changes.
pub async fn watch(server: Arc<Server>, block: Arc<Block>, probe: Probe, run: u64) {
    let interval =
        probe.interval.map_or(INTERVAL, |seconds| seconds.0).max(Duration::from_millis(10));
    let (mut verdict, mut pause) = (None, interval.min(FIRST_INTERVAL));
    loop {
        let passed =
            tokio::time::timeout(interval.max(LEAST_TIME), passes(&server, &block, &probe))
                .await
                .unwrap_or(false);
        if verdict.replace(passed) != Some(passed) {
            block.actor.send(BlockMsg::Probed { run, passed });
        }
        if passed {
            pause = interval;
        }
        tokio::time::sleep(pause).await;
    }
}

async fn passes(server: &Server, block: &Block, probe: &Probe) -> bool {
    let cwd = block.record(|record| record.spec.cwd.clone());
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &probe.command]).process_group(0);
    command.env_clear().envs(launch::env(server, block, &cwd)).current_dir(cwd);
    let Ok(mut child) =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    else {
        return false;
    };
    let _group = ProcessGroup::led_by(child.id());
    child.wait().await.is_ok_and(|status| status.success())
}
