//! The blocks, processes and connections that the rules ask about. They outlive a crash of the actor.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use troupe_proto::BlockId;
use troupe_proto::agent::AGENT_VARIABLE;
use troupe_proto::block::TREE_VARIABLE;
use troupe_proto::presence::ProcessId;

use super::books::{Caller, Seat, World};
use crate::listener::{Call, Peer};
use crate::server::Server;
use crate::{procs, project};

/// Finding a folder's project takes a dozen system calls, which is more than a message costs.
const PROJECT_KNOWN_FOR: Duration = Duration::from_millis(100);
const TOOL_CALLS_KEPT: usize = 256;

pub struct Surroundings {
    pub(super) server: Arc<Server>,
    callers: Mutex<Vec<(Weak<Peer>, Arc<Caller>)>>,
    projects: Mutex<(Instant, HashMap<PathBuf, PathBuf>)>,
    /// Recent calls of our tools by subagents: the block, the call and the subagent's role.
    tool_calls: Mutex<VecDeque<(BlockId, String, String)>>,
}

impl Surroundings {
    pub fn new(server: Arc<Server>) -> Arc<Surroundings> {
        let projects = Mutex::new((Instant::now(), HashMap::new()));
        Arc::new(Surroundings {
            server,
            projects,
            callers: Mutex::default(),
            tool_calls: Mutex::default(),
        })
    }

    /// Notes a connection as open, for as long as it is.
    pub(super) fn connected(&self, peer: &Arc<Peer>, caller: Arc<Caller>) {
        let mut callers = self.callers.lock();
        callers.retain(|(peer, _)| peer.strong_count() > 0);
        callers.push((Arc::downgrade(peer), caller));
    }

    pub(super) fn subagent_calls(&self, block: BlockId, tool_call: String, role: String) {
        let mut calls = self.tool_calls.lock();
        calls.truncate(TOOL_CALLS_KEPT);
        calls.push_front((block, tool_call, role));
    }

    fn project_of(&self, folder: PathBuf) -> PathBuf {
        let (since, known) = &mut *self.projects.lock();
        if since.elapsed() > PROJECT_KNOWN_FOR {
            (*since, *known) = (Instant::now(), HashMap::new());
        }
        known.entry(folder).or_insert_with_key(|folder| project::root(folder)).clone()
    }
}

/// Who is at the other end. It is found out once for each connection.
pub(super) async fn caller(call: &Call) -> Arc<Caller> {
    let find = async || {
        let line = call.peer.pid.into_iter().flat_map(procs::ancestors);
        let line = line.map(|process| ProcessId { pid: process.pid, started: process.started });
        // JSON cannot carry a path that is not UTF-8.
        let project = project::root(&call.cwd().unwrap_or_else(|| "/".into()));
        let project = project.display().to_string().into();
        let argv = call.peer.pid.and_then(procs::argv).unwrap_or_default();
        let is_mcp = argv.get(1).is_some_and(|command| command == "mcp");
        let caller = Caller { line: line.collect(), project, is_mcp, block: None };
        let block = call.settled_block().await.map(|block| block.id);
        let block = block.or_else(|| detached_from(&call.server, &caller.line));
        let (peer, caller) = (call.peer.clone(), Arc::new(Caller { block, ..caller }));
        let known = caller.clone();
        let note = move |registry: &mut super::Registry| registry.world.connected(&peer, known);
        call.server.actors.registry.send(super::RegistryMsg::Work(Box::new(note)));
        caller
    };
    call.peer.caller.get_or_init(find).await.clone()
}

/// The block whose agent left this process running in a session of its own, as an agent's shell tool
/// does with a background job. Such a job must not pass for the user.
pub(super) fn detached_from(server: &Server, line: &[ProcessId]) -> Option<BlockId> {
    let marked = |process| Some((process, variable(process, TREE_VARIABLE)?));
    let (job, marker) = line.iter().map_while(marked).last()?;
    let block = server.blocks.all().into_iter().find(|block| block.marker().1 == marker)?;
    // For an agent that we did not launch. What is older, such as an editor, a person opened.
    let is_younger = || Some(procs::process(block.agent.details()?.pid)?.started <= job.started);
    (descends_from_agent(job) || is_younger()?).then_some(block.id)
}

/// Whether an agent that we launched started it, whether or not that is still running.
pub(super) fn descends_from_agent(process: &ProcessId) -> bool {
    variable(process, AGENT_VARIABLE).is_some()
}

fn variable(process: &ProcessId, wanted: &str) -> Option<String> {
    let mut variables = procs::environ(process.pid)?.into_iter();
    variables.find_map(|(name, value)| (name == wanted).then_some(value))
}

impl World for Surroundings {
    fn block(&self, block: &str) -> Option<Seat> {
        let info = self.server.blocks.find(block).ok()?.fresh_info();
        Some(Seat {
            id: info.id,
            name: info.name,
            project: self.project_of(info.cwd),
            pid: info.pid,
            agent: info.agent.map(|agent| agent.kind.to_string()),
            lead: info.lead,
            wake: info.wake,
        })
    }

    fn process(&self, pid: u32) -> Option<ProcessId> {
        procs::process(pid).map(|process| ProcessId { pid, started: process.started })
    }

    fn is_connected(&self, process: Option<ProcessId>, block: Option<BlockId>) -> bool {
        let is_theirs = |caller: &Caller| match block {
            Some(_) => caller.block == block,
            None => caller.line.first() == process.as_ref(),
        };
        self.callers
            .lock()
            .iter()
            .any(|(peer, caller)| peer.strong_count() > 0 && is_theirs(caller))
    }

    fn subagent(&self, block: BlockId, tool_call: &str) -> Option<String> {
        let calls = self.tool_calls.lock();
        calls.iter().find(|call| call.0 == block && call.1 == tool_call).map(|call| call.2.clone())
    }
}
