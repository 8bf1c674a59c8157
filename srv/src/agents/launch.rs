//! An agent's command line: our additions to each launch, and the resume of its conversation.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use troupe_keeper::Exit;
use troupe_proto::BlockInfo;
use troupe_proto::agent::{self, AGENT_VARIABLE, AgentKind, AgentState, Wanted};
use troupe_proto::block::Env;
use troupe_proto::units::Timestamp;

use super::adapters::Adapter;
use super::known::Core;
use super::{Beginning, features, recognise};
use crate::blocks::{Block, harmless};
use crate::procs;
use crate::runtime::Launch;
use crate::server::Server;

/// The space keeps it out of the shell's history.
const RESUME_LINE: &str = " \"$TROUPE_BIN\" resume || \"$TROUPE_BIN\" resume --fresh\r";
/// A shell that has printed something and then nothing for this long is at its prompt.
const SHELL_QUIET: Duration = Duration::from_millis(300);
/// An agent that leaves its shell this soon after a keystroke was told to. Otherwise, a shutdown
/// may be under way, unless the shell is still there as long afterwards.
const ON_PURPOSE: Duration = Duration::from_secs(3);
/// A shell that has not run its agent by then never will.
const RESUME_TIME: Duration = Duration::from_secs(30);

/// What it takes to bring an agent back.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Resume {
    pub kind: AgentKind,
    pub session: Option<String>,
    transcript: Option<PathBuf>,
    /// It has had a turn, so there is a conversation to lose.
    has_spoken: bool,
    program: Vec<String>,
    flags: Vec<String>,
    cwd: Option<PathBuf>,
    /// The variables, of those that may go to disk, that it had of its own.
    env: Env,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Stage {
    Running,
    /// It left its shell at this time, and perhaps not on purpose.
    Left(Timestamp),
    /// The shell was started at this time, and is yet to be told to run it.
    Due(Timestamp),
    Typed(Timestamp),
    /// Launched to resume, and not yet up.
    Trying(Timestamp),
    Failed,
}

impl Resume {
    /// Whether the agent is on its way back.
    pub fn is_due(&self) -> bool {
        matches!(self.stage, Stage::Due(_) | Stage::Typed(_) | Stage::Trying(_))
    }
}

/// Whether `argv` starts a known CLI's interactive session.
pub fn is_agent(argv: &[String]) -> bool {
    Adapter::parse(argv).is_some_and(|cli| cli.args.is_interactive())
}

/// Has a run of an agent resume its conversation and call our hooks, and a run of a shell resume
/// the agent that it had.
pub fn prepare_run(server: &Server, block: &Block, launch: &mut Launch) {
    let (mut core, now) = (block.agent.core.lock(), Timestamp::now());
    core.look(block, now);
    if is_agent(&launch.argv) {
        let moved = Adapter::parse(&launch.argv).is_some_and(|cli| cli.args.has("-w --worktree"));
        if let Some(argv) = core.resume_argv(now) {
            launch.argv = argv;
            let (cwd, env) =
                core.known.resume.clone().map(|resume| (resume.cwd, resume.env)).unzip();
            // After a reboot, the rest is from the client that brings the block back.
            launch.env.extend(env.into_iter().flatten());
            let cwd = cwd.flatten();
            launch.cwd = cwd.filter(|cwd| moved && cwd.is_dir()).unwrap_or(launch.cwd.clone());
        }
        core.extend(server, block, &mut launch.argv, &mut launch.env);
    } else if let Some(resume) = &mut core.known.resume {
        resume.stage = Stage::Due(now);
    }
    drop(core);
    drop(block.agent.publish(server, block));
}

/// Notes a resume that failed. An end by a signal says nothing against the conversation.
pub fn note_exit(block: &Block, exit: Exit) {
    let mut core = block.agent.core.lock();
    let trying =
        core.known.resume.as_mut().filter(|resume| matches!(resume.stage, Stage::Trying(_)));
    if let (Some(resume), Exit::Code(1..128)) = (trying, exit) {
        resume.stage = Stage::Failed;
    }
}

/// For the shell's wrapper around a typed command.
pub fn prepare_typed(server: &Server, block: &Block, wanted: Wanted) -> Option<agent::Launch> {
    let (mut core, now) = (block.agent.core.lock(), Timestamp::now());
    let was_trying = core
        .known
        .resume
        .as_ref()
        .is_some_and(|resume| matches!(resume.stage, Stage::Trying(_) | Stage::Failed));
    core.look(block, now);
    let is_taken =
        core.known.live.as_ref().is_some_and(|live| live.argv.is_some() && !live.suspended);
    let mut launch = match wanted {
        _ if is_taken => return None,
        Wanted::Typed(argv) => {
            agent::Launch { argv: is_agent(&argv).then_some(argv)?, env: Env::new(), cwd: None }
        }
        Wanted::Resume | Wanted::Fresh => {
            let resume = core.known.resume.as_mut()?;
            if matches!(wanted, Wanted::Fresh) {
                resume.stage = was_trying.then_some(Stage::Failed)?;
            }
            let (env, cwd) = (resume.env.clone(), resume.cwd.clone().filter(|cwd| cwd.is_dir()));
            agent::Launch { argv: core.resume_argv(now)?, env, cwd }
        }
    };
    core.extend(server, block, &mut launch.argv, &mut launch.env);
    drop(core);
    drop(block.agent.publish(server, block));
    Some(launch)
}

impl Core {
    /// The agent's flags, with its conversation if that can be had, and never its first prompt.
    fn resume_argv(&mut self, now: Timestamp) -> Option<Vec<String>> {
        let resume = self.known.resume.as_mut()?;
        let is_there = resume.transcript.as_ref().is_some_and(|path| path.exists());
        let session = resume.session.as_deref().filter(|session| {
            is_there && resume.stage != Stage::Failed && !session.starts_with('-')
        });
        let words = session.map(Adapter::of(resume.kind)?.resume).unwrap_or_default();
        self.known.launched = Some(match session {
            Some(_) => Beginning::Resume,
            None if resume.has_spoken => {
                let lost = resume.session.as_deref().unwrap_or("that it had");
                self.notices.push(format!(
                    "could not resume conversation {lost}, so the agent starts a fresh one"
                ));
                Beginning::FailedResume
            }
            None => Beginning::Startup,
        });
        if session.is_none() {
            (resume.session, resume.transcript, resume.has_spoken) = (None, None, false);
        }
        resume.stage = Stage::Trying(now);
        Some([&resume.program[..], &words, &resume.flags].concat())
    }

    /// Our flags go before the user's, after any subcommand. A full disk costs only the hooks.
    fn extend(&mut self, server: &Server, block: &Block, argv: &mut Vec<String>, env: &mut Env) {
        env.insert(AGENT_VARIABLE.into(), "1".into());
        let Some(cli) = Adapter::parse(argv) else { return };
        let folder = block.run_folder();
        let added = std::fs::create_dir_all(&folder)
            .and_then(|()| (cli.adapter.extend)(&cli.args, &features::extras(server), &folder));
        self.known.added = added.unwrap_or_default();
        let start = cli.program.len();
        let subcommand = argv
            .get(start)
            .filter(|word| !word.starts_with('-') && cli.args.resumes() && cli.args.has(word));
        let at = start + usize::from(subcommand.is_some());
        argv.splice(at..at, self.known.added.iter().cloned());
    }

    /// Keeps the record of how to resume the live agent up to date.
    pub fn note_resume(&mut self, info: &BlockInfo) {
        let Some(live) = &self.known.live else { return };
        let (Some(cli), Some(process)) =
            (live.argv.as_deref().and_then(Adapter::parse), live.process)
        else {
            return;
        };
        let now = Timestamp::now();
        // A resume that stops at a dialog has not failed, whatever the answer.
        let is_up = live.tracker.was_ready
            || matches!(live.tracker.info(now).state, AgentState::Blocked | AgentState::Working);
        // Under any other wrapper, the whole command line would run again.
        if !is_up || !(info.shell || is_agent(&info.argv)) {
            return;
        }
        let old = self.known.resume.take().filter(|old| {
            old.kind == cli.adapter.kind && matches!(old.stage, Stage::Running | Stage::Trying(_))
        });
        let mut resume = old.unwrap_or_else(|| Resume {
            kind: cli.adapter.kind,
            session: None,
            transcript: None,
            has_spoken: false,
            program: cli.program.to_vec(),
            flags: cli.args.lasting(),
            cwd: None,
            env: own_variables(process.pid, info.pid.filter(|_| info.shell)),
            stage: Stage::Running,
        });
        if let Some(session) = &live.tracker.session {
            if resume.session.replace(session.clone()).as_ref() != Some(session) {
                (resume.has_spoken, resume.transcript, resume.cwd) = (false, None, None);
            }
            resume.transcript =
                live.transcript.as_ref().map(|tail| tail.path.clone()).or(resume.transcript);
        }
        resume.has_spoken |= live.tracker.has_spoken();
        resume.cwd =
            resume.cwd.or_else(|| procs::cwd(process.pid).filter(|cwd| cwd.to_str().is_some()));
        resume.stage = Stage::Running;
        self.known.resume = Some(resume);
    }

    /// The live agent has gone.
    pub fn note_leaving(&mut self, block: &Block, now: Timestamp) {
        let Some(resume) =
            self.known.resume.as_mut().filter(|resume| resume.stage == Stage::Running)
        else {
            return;
        };
        if block.info().shell {
            resume.stage = Stage::Left(now);
            if block.console.last_input().is_some_and(|at| at.elapsed() < ON_PURPOSE)
                && !block.record(|record| record.life.interrupted)
                && block.program().is_some_and(|program| program.exit.is_none())
            {
                self.known.resume = None;
            }
        }
    }

    /// Forgets an agent that its shell has outlived.
    pub fn settle_resume(&mut self, block: &Block, info: &BlockInfo, now: Timestamp) {
        let Some(resume) = &mut self.known.resume else { return };
        let is_live = block.program().is_some_and(|program| program.exit.is_none());
        match resume.stage {
            Stage::Left(at) if is_live && now.since(at) > ON_PURPOSE => self.known.resume = None,
            Stage::Due(at) | Stage::Typed(at) | Stage::Trying(at)
                if info.shell
                    && is_live
                    && self.known.live.is_none()
                    && now.since(at) > RESUME_TIME =>
            {
                self.notices.push("its agent did not come back".into());
                self.known.resume = None;
            }
            _ => {}
        }
    }

    /// Has a fresh shell run its agent, once it is at its prompt. Returns whether a look is due soon.
    pub fn type_resume(&mut self, block: &Block, now: Timestamp) -> bool {
        let (Some(resume), console) = (&mut self.known.resume, &block.console) else {
            return false;
        };
        let info = block.info();
        let is_waiting = info.shell && info.status.is_live() && self.known.live.is_none();
        if let Stage::Due(since) = resume.stage
            && is_waiting
            && console.foreground().is_some_and(recognise::is_shell)
            && (SHELL_QUIET..now.since(since)).contains(&console.last_output().elapsed())
            && console.with(|term| term.cursor().col > 0)
        {
            // Ctrl-U first, in case the user has begun a line.
            drop(console.write(None, |_, out| out.extend(["\x15", RESUME_LINE].concat().bytes())));
            resume.stage = Stage::Typed(now);
        }
        is_waiting
    }
}

/// Besides those known to be harmless, switches such as `DEBUG=1`, which can hold no secret.
fn own_variables(agent: u32, shell: Option<u32>) -> Env {
    let of = |pid| procs::environ(pid).into_iter().flatten().collect::<Env>();
    let (mut env, inherited) = (of(agent), shell.map(of).unwrap_or_default());
    env.retain(|name, value| {
        inherited.get(name) != Some(value) && name != "SHLVL" && !name.starts_with("TROUPE_")
    });
    let switches = env
        .clone()
        .into_iter()
        .filter(|(_, value)| ["0", "1", "true", "false"].contains(&value.as_str()));
    harmless(&env).into_iter().chain(switches).collect()
}
