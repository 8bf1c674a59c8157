//! Works out the command line, folder and environment of one run.

use troupe_proto::Result;

use super::Block;
use crate::runtime::Launch;
use crate::server::Server;
use crate::{agents, shell};

pub fn prepare(server: &Server, block: &Block, run: u64) -> Result<Launch> {
    let record = block.record(|record| record.clone());
    let reopening = record.life.interrupted && block.info().shell && record.last_cwd.is_dir();
    let cwd = if reopening { record.last_cwd } else { record.spec.cwd };

    let mut env = block.env().unwrap_or(record.spec.stored_env);
    env.remove("TROUPE_HOME");
    let paths = [
        ("PWD", Some(cwd.clone())),
        ("TROUPE_SOCKET", Some(server.socket.path())),
        ("TROUPE_BIN", Some(server.keeper.exe())),
        ("TROUPE_HOME", server.paths.home.clone()),
    ];
    let paths =
        paths.into_iter().filter_map(|(name, path)| Some((name, path?.display().to_string())));
    let identity = [("TROUPE_BLOCK", block.id.to_string()), block.marker()];
    env.extend(paths.chain(identity).map(|(name, value)| (name.into(), value)));

    let mut launch = Launch { run, argv: record.spec.argv, cwd, env };
    agents::prepare_run(server, block, &mut launch);
    shell::integrate(&server.paths.state, &mut launch);
    Ok(launch)
}
