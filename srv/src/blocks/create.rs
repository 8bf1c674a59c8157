//! `block.new`: checks the request, and makes and starts the block.

use std::sync::Arc;

use troupe_proto::block::{Env, New, RestartPolicy};
use troupe_proto::paths::MAX_PATH;
use troupe_proto::presence::Party;
use troupe_proto::vt::Size;
use troupe_proto::{BlockInfo, Result, fail};

use super::actor::Request;
use super::life::Input;
use super::{Block, BlocksMsg, Spec, environment};
use crate::agents::is_agent;
use crate::layout::Placing;
use crate::listener::{Call, Handler};
use crate::registry::team;

/// The kernel's own limit on a command line and environment is about this.
const MAX_COMMAND: usize = 2 << 20;

impl Handler for New {
    async fn handle(self, call: &Call) -> Result<BlockInfo> {
        let start = !self.no_start;
        let (place, guessed) = (self.place.clone(), self.size.is_none());
        let (mut spec, env) = resolve(self, call, team::calling_agent(call).await?)?;
        let placing = Placing::plan(&place, &spec.cwd, call)?;
        if guessed {
            spec.size = placing.size;
        }
        let block = match made_earlier(call) {
            Some(block) => {
                block.set_env(Some(env));
                block
            }
            None => {
                call.server
                    .actors
                    .blocks
                    .call(|reply| BlocksMsg::Add(Box::new(spec), env, reply))
                    .await??
            }
        };
        placing.carry_out(&call.server, &block, guessed).await?;
        if start
            && let Err(error) =
                block.request(Request::Start { env: Env::new(), key: call.key }).await
        {
            let _ = block.request(Request::Plain(Input::Remove)).await;
            return Err(error);
        }
        Ok(block.info())
    }
}

fn made_earlier(call: &Call) -> Option<Arc<Block>> {
    let key = call.key?;
    call.server
        .blocks
        .all()
        .into_iter()
        .find(|block| block.record(|record| record.spec.key == Some(key)))
}

fn resolve(new: New, call: &Call, lead: Option<Party>) -> Result<(Spec, Env)> {
    let size = new.size.unwrap_or(Size::DEFAULT).checked()?;
    let mut cwd = call.folder(new.cwd);
    if cwd.as_os_str().len() > MAX_PATH {
        fail!(TooLarge, "a folder's path is at most {MAX_PATH} bytes; choose a shorter one");
    }
    while new.cwd_or_above && !cwd.is_dir() && cwd.pop() {}
    if cwd.iter().any(|part| part == "..") {
        cwd = cwd.canonicalize().unwrap_or(cwd);
    }
    if !cwd.is_dir() || cwd.to_str().is_none() {
        fail!(
            CannotStart,
            "cannot work in {}: no such folder, or its name is not UTF-8",
            cwd.display()
        );
    }

    // Codex gives its MCP servers next to no variables, and a helper needs its lead's.
    let base_env = new.base_env.or_else(|| {
        let block = lead.and_then(|_| call.block())?;
        block.agent.details().map(|agent| agent.env).or_else(|| block.env())
    });
    let mut env = environment::inherit(&call.server, call.env_or(base_env));
    for (name, value) in new.env {
        environment::check_variable(&name)?;
        match value {
            Some(value) => env.insert(name, value),
            None => env.remove(&name),
        };
    }

    let mut argv = new.argv;
    if argv.is_empty() {
        let own = env.get("SHELL").filter(|shell| !shell.is_empty()).cloned();
        argv.push(
            call.server.settings.get().shell.clone().or(own).unwrap_or_else(|| "/bin/sh".into()),
        );
    }
    let probe = new.probe.as_ref().map(|probe| &probe.command);
    let words = || argv.iter().chain(env.keys()).chain(env.values()).chain(probe);
    // As the kernel counts: each word has its NUL and a pointer.
    if words().map(|word| word.len() + 1 + size_of::<usize>()).sum::<usize>() > MAX_COMMAND {
        fail!(
            TooLarge,
            "the command and its environment are over {} MB; pass large input in a file",
            MAX_COMMAND >> 20
        );
    }
    if words().any(|word| word.contains('\0')) {
        fail!(
            InvalidParams,
            "an argument or variable holds a NUL byte, which no program can be given"
        );
    }

    let policy = if is_agent(&argv) { RestartPolicy::OnFailure } else { RestartPolicy::Never };
    let (restart, stored_env) = (new.restart.unwrap_or(policy), environment::harmless(&env));
    Ok((
        Spec {
            name: new.name,
            argv,
            cwd,
            stored_env,
            umask: call.umask(),
            size,
            restart,
            probe: new.probe,
            lead,
            wake: new.wake,
            key: call.key,
        },
        env,
    ))
}
