//! Weighs what an agent reports, what its hooks told and what its screen shows.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use troupe_proto::agent::{self, AgentState, Source, Subagent};
use troupe_proto::units::Timestamp;
use troupe_term::{StatusKind, StatusRecord, StatusState};

use crate::agents::screen::{Activity, Input, Sight};

/// How long after its hook a dialog may take to appear.
const DIALOG_DELAY: Duration = Duration::from_secs(1);
/// How long a menu must show to be believed over hooks that tell of none.
const GLIMPSE: Duration = Duration::from_millis(700);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    Working,
    Blocked(Option<String>),
    Resting,
}

/// A program's OSC 7501 records, summed up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub state: AgentState,
    pub message: Option<String>,
    /// Differs for each `done`, even when the `working` between two was never seen.
    pub serial: u64,
    pub children: Vec<Subagent>,
}

impl Report {
    pub fn of<'a>(records: impl Iterator<Item = &'a StatusRecord> + Clone) -> Option<Report> {
        let with = |state| records.clone().filter(move |record| record.state == state);
        let root = records.clone().find(|record| record.id.is_none());
        let main = with(StatusState::Blocked)
            .last()
            .or(root)
            .or_else(|| with(StatusState::Working).last())?;
        let (state, about) = match (main.state, main.kind) {
            (StatusState::Idle, _) => (AgentState::Idle, None),
            (StatusState::Working, _) => (AgentState::Working, None),
            (StatusState::Done, _) => (AgentState::Done, None),
            (StatusState::Error, _) => (AgentState::Error, None),
            (StatusState::Blocked, Some(StatusKind::Permission)) => {
                (AgentState::Blocked, Some("needs permission"))
            }
            (StatusState::Blocked, Some(StatusKind::Question)) => {
                (AgentState::Blocked, Some("has a question"))
            }
            (StatusState::Blocked, Some(StatusKind::Auth)) => {
                (AgentState::Blocked, Some("needs a login"))
            }
            (StatusState::Blocked, None) => (AgentState::Blocked, None),
        };
        let about = about.map(|about| match &main.id {
            Some(part) => format!("{about}: {part}"),
            None => about.to_owned(),
        });
        let child = |record: &StatusRecord| {
            let [id, description] =
                [&record.id, &record.title].map(|text| text.as_deref().map(super::brief));
            Some(Subagent { id: id?, kind: None, description })
        };
        let children = with(StatusState::Working).filter_map(child).collect();
        Some(Report { state, message: main.msg.clone().or(about), serial: main.seq, children })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Told {
    phase: Phase,
    source: Source,
    at: Timestamp,
    /// The screen has shown the turn since, so a screen that no longer does is news.
    witnessed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub report: Option<Report>,
    report_at: Timestamp,
    told: Option<Told>,
    pub sight: Sight,
    sight_at: Timestamp,
}

impl Evidence {
    pub fn observe(&mut self, report: Option<Report>, sight: Sight, now: Timestamp) {
        if report != self.report {
            (self.report, self.report_at) = (report, now);
        }
        if sight != self.sight {
            (self.sight, self.sight_at) = (sight, now);
        }
        let shown = self.shows_turn();
        self.told.iter_mut().for_each(|told| told.witnessed |= shown);
    }

    pub fn tell(&mut self, phase: Phase, source: Source, at: Timestamp) {
        self.told = Some(Told { phase, source, at, witnessed: self.shows_turn() });
    }

    /// Forgets what was told of a turn that is over.
    pub fn end_turn(&mut self) {
        self.told.take_if(|told| told.phase != Phase::Resting);
    }

    fn shows_turn(&self) -> bool {
        matches!(self.sight.activity, Activity::Busy | Activity::Dialog(_))
    }

    /// Whether the program's own output says that a turn is under way.
    pub fn is_stirring(&self) -> bool {
        match &self.report {
            Some(report) => matches!(report.state, AgentState::Working | AgentState::Blocked),
            None => self.shows_turn(),
        }
    }

    /// Whether time alone may change the verdict.
    pub fn is_unsettled(&self, now: Timestamp) -> bool {
        self.told.as_ref().is_some_and(|told| match told.phase {
            Phase::Blocked(_) => now.since(told.at) <= 2 * DIALOG_DELAY,
            Phase::Working => {
                matches!(self.sight.activity, Activity::Dialog(_))
                    && now.since(self.sight_at) <= 2 * GLIMPSE
            }
            Phase::Resting => false,
        })
    }

    /// `background`: subagents are at work, which keeps a CLI's report and title busy after its turn.
    /// `prompted`: a turn is open whose prompt was for the model.
    pub fn verdict(
        &self,
        background: bool,
        prompted: bool,
        now: Timestamp,
    ) -> Option<(Phase, Source)> {
        let told = self.told.as_ref();
        let turn_is_over = told.filter(|told| background && told.phase == Phase::Resting);
        let asked = told.and_then(|told| match &told.phase {
            Phase::Blocked(reason) => reason.clone(),
            _ => None,
        });
        let by_told = told.map(|told| (told.phase.clone(), told.source));
        let by_screen = |phase| Some((phase, Source::Screen));
        match (
            self.report.as_ref().map(|report| (report.state, &report.message)),
            &self.sight.activity,
        ) {
            (Some((AgentState::Blocked, message)), _) => {
                // A hook names the command, where a report may say only that there is one.
                let is_vague =
                    message.as_deref().is_none_or(|message| message == "needs permission");
                Some((
                    Phase::Blocked(asked.filter(|_| is_vague).or(message.clone())),
                    Source::Status,
                ))
            }
            (Some((AgentState::Working, _)), _) | (None, Activity::Busy)
                if turn_is_over.is_some() =>
            {
                by_told
            }
            (Some((AgentState::Working, _)), _) => Some((Phase::Working, Source::Status)),
            // Half a frame can lack the input box, and a numbered prompt then looks like a menu.
            (Some(_), Activity::Dialog(_))
                if prompted && now.since(self.sight_at) < DIALOG_DELAY =>
            {
                Some((Phase::Resting, Source::Status))
            }
            (None, Activity::Dialog(_))
                if prompted
                    && by_told == Some((Phase::Working, Source::Hook))
                    && now.since(self.sight_at) < GLIMPSE =>
            {
                by_told
            }
            // A picker is reported by nothing else.
            (_, Activity::Dialog(question)) => {
                by_screen(Phase::Blocked(asked.or(question.clone())))
            }
            (Some(_), _) => Some((Phase::Resting, Source::Status)),
            (None, Activity::Unclear) => by_told,
            (None, activity) => {
                let shown =
                    if *activity == Activity::Busy { Phase::Working } else { Phase::Resting };
                let overruled = told.is_none_or(|told| match told.phase {
                    Phase::Resting => shown == Phase::Working,
                    // A draft hides the footer that would show the turn.
                    Phase::Working => {
                        shown == Phase::Resting
                            && told.witnessed
                            && self.sight.input == Input::Empty
                    }
                    Phase::Blocked(_) => {
                        self.sight_at > told.at || now.since(told.at) >= DIALOG_DELAY
                    }
                });
                if overruled { by_screen(shown) } else { by_told }
            }
        }
    }

    pub fn describe(&self) -> Vec<agent::Evidence> {
        let with = |what: &str, detail: &Option<String>| match detail {
            Some(detail) => format!("{what}: {detail}"),
            None => what.to_owned(),
        };
        let reported = self.report.as_ref().map(|report| {
            (Source::Status, with(&report.state.to_string(), &report.message), self.report_at)
        });
        let told = self.told.as_ref().map(|told| {
            let says = match &told.phase {
                Phase::Working => "a turn is under way".to_owned(),
                Phase::Blocked(reason) => with("a dialog opens", reason),
                Phase::Resting => "no turn is under way".to_owned(),
            };
            (told.source, says, told.at)
        });
        let input = match self.sight.input {
            Input::Empty => "an empty input box",
            Input::Draft => "a draft in the input box",
            Input::Absent => "no input box",
        };
        let shown = match &self.sight.activity {
            Activity::Dialog(question) => Some(with("a dialog", question)),
            Activity::Busy => Some(format!("signs of work, and {input}")),
            Activity::Ready => Some(format!("no sign of work, and {input}")),
            Activity::Unclear => None,
        };
        let all = [reported, told, shown.map(|says| (Source::Screen, says, self.sight_at))];
        all.into_iter()
            .flatten()
            .map(|(source, says, since)| agent::Evidence {
                source,
                says: super::brief(&says),
                since,
            })
            .collect()
    }
}
