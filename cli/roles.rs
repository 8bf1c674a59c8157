//! The binary's other roles, which users never type.

use troupe_proto::KEEPER_ARG;
use troupe_proto::error::Doing;
use troupe_proto::paths::Paths;
use troupe_srv::SERVER_ARG;

use crate::output::Outcome;

/// `None` if this process is an ordinary command.
pub fn run() -> Option<Outcome> {
    let role = match std::env::args_os().nth(1)?.to_str()? {
        KEEPER_ARG => keeper,
        SERVER_ARG => troupe_srv::serve,
        crate::remote::ARG => return Some(crate::remote::serve()),
        _ => return None,
    };
    Some(Paths::from_env().and_then(role).map_err(Into::into))
}

fn keeper(paths: Paths) -> troupe_proto::Result<()> {
    // Out of reach of the terminal that started it.
    let _ = rustix::process::setsid();
    troupe_keeper::run(&paths.lock(), &[SERVER_ARG.into()]).doing("keep a server running")
}
