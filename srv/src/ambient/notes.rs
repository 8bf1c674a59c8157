//! What is kept of each block's ambient calls, and the rules for when the next is due.

use serde::{Deserialize, Serialize};
use troupe_proto::agent::AgentKind;
use troupe_proto::ambient::Purpose;
use troupe_proto::text::{clip, one_line};

use super::judge::is_new_title;

const EVERY: u64 = 3;
const RECOVERY_TRIES: u32 = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// The user's choice for this block, if they made one.
    pub switch: Option<bool>,
    pub summary: Option<String>,
    pub suggestion: Option<String>,
    /// Its agent did something while nobody looked, and the user has not caught up.
    pub moved: bool,
    /// Rises with each prompt, end of a turn and new conversation.
    pub generation: u64,
    /// The generation at which the conversation began.
    began: u64,
    /// The CLI's id for the conversation.
    session: Option<String>,
    title: Option<String>,
    first_prompt: Option<String>,
    prompts: u64,
    turns: u64,
    recovery_tries: u32,
    /// The turn under way is the user's or another agent's, not one that only delivers memory.
    real_turn: bool,
    /// Not stored: no call outlives the server.
    #[serde(skip)]
    title_in_flight: bool,
}

impl Notes {
    /// The summary stays until the first prompt, since a failed resume is given it.
    pub fn begin_conversation(&mut self) {
        let Notes { switch, summary, session, generation, .. } = std::mem::take(self);
        *self = Notes {
            switch,
            summary,
            session,
            generation: generation + 1,
            began: generation + 1,
            ..Notes::default()
        };
    }

    /// What was noted of one conversation must not pass to another that the user resumes.
    pub fn follow(&mut self, session: String, was_resumed: bool) {
        let old = self.session.replace(session);
        if was_resumed && old.is_some() && old != self.session {
            self.begin_conversation();
            self.summary = None;
        }
    }

    /// No call was made while the block was left out, so its title has all of its tries.
    pub fn include(&mut self) -> Option<Purpose> {
        (self.title_in_flight, self.recovery_tries) = (false, 0);
        self.recover_title()
    }

    /// `text` is empty for a prompt that only delivers memory.
    pub fn prompted(&mut self, text: &str) -> Option<Purpose> {
        self.real_turn = !text.is_empty();
        if !self.real_turn {
            return None;
        }
        if self.prompts == 0 {
            let opening: Vec<_> = text.split_whitespace().take(20).collect();
            (self.first_prompt, self.summary) =
                (Some(clip(&one_line(&opening.join(" ")), 60)), None);
        }
        (self.generation, self.prompts, self.suggestion) =
            (self.generation + 1, self.prompts + 1, None);
        let due = self.prompts % EVERY == 1;
        self.title_in_flight |= due;
        due.then_some(Purpose::Title)
    }

    /// `reply` is the turn's last words, if it ended well.
    pub fn turn_ended(&mut self, reply: Option<&str>, watched: bool) -> Vec<Purpose> {
        if !self.real_turn && self.prompts > 0 {
            return Vec::new();
        }
        (self.generation, self.turns) = (self.generation + 1, self.turns + 1);
        let ending = reply.map(|reply| {
            reply.trim_end_matches(|c: char| c.is_whitespace() || "*_`\")".contains(c))
        });
        let is_statement =
            ending.is_some_and(|ending| !ending.is_empty() && !ending.ends_with(['?', '？', '؟']));
        let suggestion = (watched && is_statement).then_some(Purpose::Suggestion);
        let summary = (self.turns % EVERY == 1).then_some(Purpose::RunningSummary);
        [suggestion, summary, self.recover_title()].into_iter().flatten().collect()
    }

    fn recover_title(&mut self) -> Option<Purpose> {
        let due =
            self.title.is_none() && !self.title_in_flight && self.recovery_tries < RECOVERY_TRIES;
        self.recovery_tries += u32::from(due);
        due.then_some(Purpose::TitleRecovery)
    }

    /// Takes in the end of a call that was asked for at `generation`. False if events have overtaken it.
    pub fn settle(&mut self, purpose: Purpose, generation: u64, answer: Option<&str>) -> bool {
        if generation < self.began
            || (purpose == Purpose::Suggestion && generation < self.generation)
        {
            return false;
        }
        self.title_in_flight &= purpose != Purpose::Title;
        let Some(answer) = answer else { return true };
        match purpose {
            Purpose::Title | Purpose::TitleRecovery => {
                if self
                    .title
                    .as_ref()
                    .is_none_or(|old| purpose == Purpose::Title && is_new_title(old, answer))
                {
                    self.title = Some(answer.into());
                }
            }
            Purpose::Suggestion => self.suggestion = Some(answer.into()),
            Purpose::RunningSummary => self.summary = Some(answer.into()),
            Purpose::SubagentName | Purpose::CatchUp => {}
        }
        true
    }

    /// The title to show, given the program's own.
    pub fn title<'a>(&'a self, own: &'a str, agent: Option<AgentKind>) -> &'a str {
        let topic = own.trim_start_matches(|c: char| !c.is_alphanumeric());
        // The other CLIs' titles tell their state, which is shown anyway.
        let is_topic = agent == Some(AgentKind::Claude) && !["", "Claude Code"].contains(&topic);
        let topic = is_topic.then_some(topic);
        self.title.as_deref().or(topic).or(self.first_prompt.as_deref()).unwrap_or(own)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn titles_and_summaries_come_first_and_then_every_third() {
        let mut notes = Notes::default();
        let mut due = Vec::new();
        for turn in 1..=7 {
            let title = notes.prompted("work");
            notes.settle(Purpose::Title, notes.generation, Some("A title"));
            due.extend(
                title
                    .into_iter()
                    .chain(notes.turn_ended(Some("Done."), false))
                    .map(|purpose| (turn, purpose)),
            );
            assert_eq!(
                (notes.prompted(""), notes.turn_ended(Some("ok"), true)),
                (None, vec![]),
                "memory is no turn"
            );
        }
        assert_eq!(
            due,
            [1, 4, 7]
                .map(|turn| [(turn, Purpose::Title), (turn, Purpose::RunningSummary)])
                .concat()
        );
    }

    #[test]
    fn a_missing_title_is_tried_for_three_times() {
        let mut notes = Notes::default();
        notes.prompted("work");
        assert_eq!(notes.recover_title(), None, "the first call is still in flight");
        notes.settle(Purpose::Title, notes.generation, None);
        assert_eq!((0..5).filter_map(|_| notes.recover_title()).count(), 3);
    }

    #[test]
    fn a_suggestion_follows_a_statement_that_somebody_is_looking_at() {
        for (reply, watched, due) in
            [("Done.", true, true), ("Done.", false, false), ("**Go on?**\n", true, false)]
        {
            assert_eq!(
                Notes::default().turn_ended(Some(reply), watched).contains(&Purpose::Suggestion),
                due
            );
        }
    }

    #[test]
    fn answers_that_events_have_overtaken_are_dropped_and_a_failure_keeps_the_summary() {
        let mut notes = Notes::default();
        notes.prompted("one");
        let asked = notes.generation;
        notes.prompted("two");
        assert!(!notes.settle(Purpose::Suggestion, asked, Some("late")));
        assert!(notes.settle(Purpose::RunningSummary, asked, Some("Goal: a")));
        assert!(notes.settle(Purpose::RunningSummary, asked, None));
        notes.begin_conversation();
        assert!(!notes.settle(Purpose::Title, asked, Some("Of the old conversation")));
        assert_eq!(
            (notes.summary.as_deref(), &notes.suggestion, &notes.title),
            (Some("Goal: a"), &None, &None)
        );
    }

    #[test]
    fn a_title_falls_back_to_the_programs_own_and_then_the_first_prompt() {
        let (mut notes, claude) = (Notes::default(), Some(AgentKind::Claude));
        assert_eq!(notes.title("✳ Claude Code", claude), "✳ Claude Code");
        notes.prompted("fix\nthe build");
        assert_eq!(notes.title("◐ Claude Code", claude), "fix the build");
        assert_eq!(notes.title("◐ Build fix", claude), "Build fix");
        notes.settle(Purpose::Title, notes.generation, Some("Mend the linker flags"));
        notes.settle(Purpose::Title, notes.generation, Some("Mend linker flags again"));
        assert_eq!(notes.title("◐ Build fix", claude), "Mend the linker flags");
    }
}
