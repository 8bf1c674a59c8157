//! One look at a block: who has the terminal, and what it shows.

use std::time::Duration;

use troupe_proto::agent::{AgentKind, AgentState};
use troupe_proto::block::Status;
use troupe_proto::units::Timestamp;
use troupe_proto::{BlockInfo, ErrorKind};

use crate::agents::adapters::{Adapter, Missed, Search};
use crate::agents::known::{Core, Live};
use crate::agents::queue::{Stage, exited};
use crate::agents::recognise::{self, Identity};
use crate::agents::track::{Report, Tracker};
use crate::agents::{Beginning, is_agent, screen};
use crate::blocks::Block;
use crate::procs;

/// A job that has not become an agent in this time is not searched again.
pub const YOUNG_JOB: Duration = Duration::from_secs(30);
/// After a change, the conversation is looked for this long, as its files may lag.
pub const SEARCH: Duration = Duration::from_secs(1);
/// The longest that a conversation takes to load, once the input box shows.
const LOADING: Duration = Duration::from_secs(15);

impl Core {
    pub fn look(&mut self, block: &Block, now: Timestamp) {
        let info = block.info();
        let program = block.program().filter(|program| program.exit.is_none());
        if program.is_none_or(|program| program.run != self.known.run) {
            self.leave(block, &info, now);
        }
        self.settle_resume(block, &info, now);
        let Some((run, pid)) = program.and_then(|program| Some((program.run, program.pid?))) else {
            return self.drop_hopeless_prompts(block, &info, now);
        };
        if self.known.run != run {
            (self.known.run, self.known.stale, self.plain_job) = (run, 0, None);
            if is_agent(&info.argv) {
                self.arrive(Identity::of(pid), Some(info.argv.clone()), None, now);
            }
        }
        self.follow_job(block, &info, now);
        self.follow_reports(block, &info, now);
        self.drop_hopeless_prompts(block, &info, now);
        if let Some(live) = &mut self.known.live {
            live.suspended |= program.is_some_and(|program| program.suspended);
        }
        self.note_resume(&info);
    }

    /// Notices a known CLI coming, going or losing the terminal.
    fn follow_job(&mut self, block: &Block, info: &BlockInfo, now: Timestamp) {
        if let Some(live) = &mut self.known.live
            && let (Some(process), Some(_)) = (live.process, &live.argv)
        {
            live.suspended = !process.has_terminal(&block.console);
            if !live.suspended {
                return;
            }
            // The block's own program has not left until its exit is known.
            if !process.is_alive() && is_agent(&info.argv) {
                live.suspended = false;
                return;
            }
            if !process.is_alive() || recognise::is_shell(process.pid) {
                self.leave(block, info, now);
            }
        }
        let Some(job) = block.console.foreground() else { return };
        let since =
            self.plain_job.filter(|(known, _)| *known == job).map_or(now, |(_, since)| since);
        self.plain_job = Some((job, since));
        // A shell can turn into an agent at any age, by `exec`.
        if (now.since(since) < YOUNG_JOB || info.pid == Some(job) && info.shell)
            && let Some((process, mut argv)) = recognise::in_job(job)
        {
            if self.known.live.as_ref().is_some_and(|live| live.argv.is_some()) {
                self.leave(block, info, now);
            }
            argv.retain(|word| !self.known.added.contains(word));
            self.arrive(Some(process), Some(argv), None, now);
        }
    }

    /// Notices a program that is known only from its reports, and shows the tracker the terminal.
    fn follow_reports(&mut self, block: &Block, info: &BlockInfo, now: Timestamp) {
        let (report, app) = block.console.with(|term| {
            if term.status().iter().all(|record| record.seq > self.known.stale) {
                self.known.stale = 0;
            }
            let mut records = term.status().iter().filter(|record| record.seq > self.known.stale);
            (Report::of(records.clone()), records.find_map(|record| record.app.clone()))
        });
        let reporter = || {
            block
                .console
                .foreground()
                .filter(|&job| !recognise::is_shell(job))
                .and_then(Identity::of)
        };
        match &mut self.known.live {
            None if report.is_some() => {
                let process = reporter();
                let kind = process.and(app.as_deref()).and_then(Adapter::reporting_as);
                self.arrive(process, None, kind.map(|adapter| adapter.kind), now);
            }
            Some(live) if live.argv.is_none() => {
                let has_left =
                    live.process.is_some_and(|process| !process.has_terminal(&block.console));
                let is_result = report.as_ref().is_some_and(|report| {
                    matches!(report.state, AgentState::Done | AgentState::Error)
                });
                let is_seen = live.process.is_none() && live.tracker.has_seen(report.as_ref());
                if report.is_none()
                    || is_seen
                    || (has_left && !(is_result && live.tracker.kind == AgentKind::Other))
                {
                    return self.leave(block, info, now);
                }
                if has_left {
                    live.process = None;
                } else if live.process.is_none() && live.tracker.is_news(report.as_ref()) {
                    live.process = reporter();
                }
            }
            _ => {}
        }

        let Some(live) = self.known.live.as_mut().filter(|live| !live.suspended) else { return };
        let adapter = Adapter::of(live.tracker.kind);
        let is_mid_frame = screen::is_mid_frame(&block.console);
        // Until a CLI takes the terminal and draws, the screen is as the one before it left it.
        let is_inherited = self.known.has_left
            && !live.tracker.was_ready
            && (block.console.is_line_buffered() || block.console.is_untouched());
        let sight = block.console.with(|term| match adapter {
            _ if is_inherited => Default::default(),
            Some(adapter) if !is_mid_frame => screen::look(&adapter.rules, term),
            _ => live.tracker.sight().clone(),
        });
        if adapter.is_some()
            && (is_mid_frame
                || sight != *live.tracker.sight()
                || live.tracker.is_news(report.as_ref()))
        {
            self.search_until = now + SEARCH;
        }
        live.tracker.observe(report, sight, now);
        let extended = |until| if live.tracker.was_ready { until } else { now + LOADING };
        live.loading = live.loading.map(extended).filter(|&until| now < until);
    }

    fn arrive(
        &mut self,
        process: Option<Identity>,
        argv: Option<Vec<String>>,
        kind: Option<AgentKind>,
        now: Timestamp,
    ) {
        let cli = argv.as_deref().and_then(Adapter::parse);
        let kind = cli.as_ref().map(|cli| cli.adapter.kind).or(kind).unwrap_or(AgentKind::Other);
        // A later launch has no first prompt, whatever the block's command line says.
        let is_prompted = self.known.launched.is_none()
            && cli.as_ref().is_some_and(|cli| cli.args.has_first_prompt());
        let by_flags = if cli.is_some_and(|cli| cli.args.resumes()) {
            Beginning::Resume
        } else {
            Beginning::Startup
        };
        let beginning = self.known.launched.take().unwrap_or(by_flags);
        let (mut tracker, continues) =
            (Tracker::new(kind, beginning, now), beginning == Beginning::Resume);
        tracker.first_prompt_due = is_prompted;
        if !continues {
            self.known.reply = None;
        }
        let loads_late = continues && Adapter::of(kind).is_some_and(|adapter| adapter.loads_late);
        let loading = loads_late.then_some(now + LOADING);
        self.known.live = Some(Live {
            tracker,
            process,
            argv,
            transcript: None,
            continues,
            loading,
            suspended: false,
        });
        self.search_until = now + SEARCH;
    }

    fn leave(&mut self, block: &Block, info: &BlockInfo, now: Timestamp) {
        let Some(live) = &mut self.known.live else { return };
        live.tracker.end(now);
        self.pass_on_news(now);
        (self.known.live, self.known.has_left) = (None, true);
        self.known.stale = block
            .console
            .with(|term| term.status().iter().map(|record| record.seq).max())
            .unwrap_or(0);
        self.note_leaving(block, now);

        // Only a program that is itself the agent comes back by itself.
        let comes_back = is_agent(&info.argv) || block.record(|record| record.life.interrupted);
        let why = |stage: &Stage| match stage {
            Stage::Queued if comes_back => None,
            Stage::Queued | Stage::Typing | Stage::Pasted(_) => Some(exited()),
            _ => Some(
                ErrorKind::OutcomeUnknown
                    .with("outcome unknown: the agent exited just after the prompt was typed"),
            ),
        };
        let failed = self.queue.fail(why, now);
        self.tell_of_dropped(failed);
    }

    fn drop_hopeless_prompts(&mut self, block: &Block, info: &BlockInfo, now: Timestamp) {
        let is_expected = match &self.known.live {
            Some(live) => live.process.is_some(),
            None if block.record(|record| record.life.interrupted) => true,
            None if info.status.has_ended() => false,
            None => {
                info.status != Status::Running
                    || is_agent(&info.argv)
                    || self.known.resume.as_ref().is_some_and(|resume| resume.is_due())
            }
        };
        if !is_expected {
            let failed = self.queue.fail(|stage| (*stage == Stage::Queued).then(exited), now);
            self.tell_of_dropped(failed);
        }
    }

    fn tell_of_dropped(&mut self, prompts: usize) {
        if prompts > 0 {
            self.notices
                .push(format!("the agent exited, so {prompts} of its prompts went unanswered"));
        }
    }

    /// What a search for the live agent's conversation needs, if one is due.
    pub fn search(&self, now: Timestamp) -> Option<(&'static Adapter, Search)> {
        let live = self.known.live.as_ref()?;
        // A hook that comes only with the next prompt says nothing of a `/clear` until then.
        let hook_is_late = Adapter::of(live.tracker.kind)?.context.missed == Missed::AfterTurn;
        let is_due = match live.tracker.heard {
            true => hook_is_late && live.tracker.resting_since.is_some(),
            false => now < self.search_until,
        };
        if !is_due {
            return None;
        }
        let (cli, pid) = (Adapter::parse(live.argv.as_deref()?)?, live.process?.pid);
        let pids = recognise::family(pid);
        // As it was launched, with what we added.
        let args =
            procs::argv(pid).and_then(|argv| Some(Adapter::parse(&argv)?.args)).unwrap_or(cli.args);
        let search = Search {
            env: procs::environ(pid)?.into_iter().collect(),
            cwd: procs::cwd(pid),
            pids,
            args,
            session: live.tracker.session.clone(),
            unrecorded_since: live
                .tracker
                .unrecorded_since()
                .map(|at| std::time::UNIX_EPOCH + Duration::from_millis(at.0)),
            taken: Vec::new(),
        };
        Some((cli.adapter, search))
    }
}
