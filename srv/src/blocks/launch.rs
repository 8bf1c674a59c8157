//! Works out the command line, folder and environment of one run.

use std::path::Path;

use troupe_proto::block::Env;

use super::Block;
use crate::runtime::Launch;
use crate::server::Server;
use crate::{agents, shell};

pub fn prepare(server: &Server, block: &Block, run: u64) -> Launch {
    let record = block.record(|record| record.clone());
    let reopening = record.life.interrupted && block.info().shell && record.last_cwd.is_dir();
    let cwd = if reopening { record.last_cwd } else { record.spec.cwd };
    let env = env(server, block, &cwd);
    let mut launch = Launch { run, argv: record.spec.argv, cwd, env, umask: record.spec.umask };
    agents::prepare_run(server, block, &mut launch);
    shell::integrate(&server.paths.state, &mut launch);
    launch
}

/// For the block's program, and for its probe.
pub fn env(server: &Server, block: &Block, cwd: &Path) -> Env {
    let mut env =
        block.env().unwrap_or_else(|| block.record(|record| record.spec.stored_env.clone()));
    env.remove("TROUPE_HOME");
    let paths = [
        ("PWD", Some(cwd.to_owned())),
        ("TROUPE_SOCKET", Some(server.socket.path())),
        ("TROUPE_BIN", Some(server.keeper.exe())),
        ("TROUPE_HOME", server.paths.home.clone()),
    ];
    let paths =
        paths.into_iter().filter_map(|(name, path)| Some((name, path?.display().to_string())));
    let identity = [("TROUPE_BLOCK", block.id.to_string()), block.marker()];
    env.extend(paths.chain(identity).map(|(name, value)| (name.into(), value)));
    env
}
