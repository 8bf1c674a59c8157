//! What a script pays for one command, from the start of its process to the exit.

use super::prelude::*;

const GOAL: Goal = Goal::AtMostTimes(0.6, Subject::Tmux);

pub const ROW: Row = Row {
    name: "commands",
    figures: &[
        Figure { title: "`ls` as a process (ms)", goal: GOAL },
        Figure { title: "`read` as a process (ms)", goal: GOAL },
    ],
    beside: Subject::PEERS,
    schedule: Interleaved(3),
    measure: |trial| {
        let session = Session::start(trial.subject, 1);
        session.fill_history(100);
        let commands: [&[&str]; 2] = match trial.subject {
            Subject::Troupe => [&["ls"], &["read", "b1"]],
            Subject::Zellij => {
                [&["list-sessions"], &["-s", "bench", "action", "dump-screen", "screen"]]
            }
            _ => [&["list-panes", "-a"], &["capture-pane", "-p"]],
        };
        let commands = commands.map(|args| trial.subject.command(&session.sandbox, args));
        commands.map(|mut command| time_process(&mut command, trial.size(30))).into()
    },
};
