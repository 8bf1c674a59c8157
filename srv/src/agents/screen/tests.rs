//! Screens, as text. `▮` marks the cursor and `---` is a rule.

use troupe_proto::agent::AgentKind::{self, Claude, Codex, Gemini};
use troupe_proto::vt::Size;

use super::*;
use crate::agents::adapters::Adapter;

/// What the screen shows at 40 columns, which must be what it shows at 120.
#[track_caller]
fn sight(kind: AgentKind, title: &str, screen: &str) -> Sight {
    let [narrow, wide] = [40, 120].map(|cols| {
        let mut term = Terminal::new(Size { cols, rows: 30 }, 0);
        let text = screen.replace("---", &"─".repeat(cols.into())).replace('\n', "\r\n");
        let restore = if text.contains('▮') { "\x1b8" } else { "" };
        term.feed(format!("\x1b]0;{title}\x07{}{restore}", text.replace('▮', "\x1b7")).as_bytes());
        look(&Adapter::of(kind).unwrap().rules, &term)
    });
    assert_eq!(narrow, wide);
    wide
}

fn is_dialog(sight: Sight) -> bool {
    matches!(sight.activity, Activity::Dialog(_)) && sight.input == Input::Absent
}

const BOX: &str = "---\n❯ ▮\n---\n  ? for shortcuts";
const READY: Sight = Sight { activity: Activity::Ready, input: Input::Empty, background: 0 };

#[test]
fn prose_that_offers_something_is_no_dialog() {
    for prose in [
        "● Do you want to proceed? Say yes.\n  1. Yes\n  2. No",
        "❯ 1. rename it\n  2. test it\n\n● Done. Press Enter to confirm, esc to cancel",
        "● The footer says esc to interrupt\n  * and so on…",
    ] {
        assert_eq!(sight(Claude, "✳ Claude Code", &format!("{prose}\n{BOX}")), READY, "{prose}");
        assert_eq!(sight(Claude, "", &format!("{prose}\n❯ ▮")), READY, "{prose}");
    }
}

#[test]
fn a_live_menu_is_a_dialog_under_an_idle_title() {
    let nine: String = (1..=9)
        .map(|n| {
            format!(
                " {} {n}. A choice that is long enough to wrap when narrow\n",
                if n == 7 { '❯' } else { ' ' }
            )
        })
        .collect();
    for menu in [
        " ❯ 1. Allow\n   2. Deny",
        "❯▮ Allow\n  Deny",
        "╭───╮\n│ ❯ 1. Yes │\n│   2. No  │\n╰───╯",
        &nine,
    ] {
        let seen =
            sight(Claude, "✳ Claude Code", &format!("❯ earlier prompt\n---\n Run it?\n{menu}"));
        assert_eq!(seen.activity, Activity::Dialog(Some("Run it?".into())), "{menu}");
    }
    assert!(is_dialog(sight(
        Claude,
        "",
        "  Help\n  ! for shell mode\n\n  ←/→ to switch · esc to close"
    )));
    assert!(is_dialog(sight(
        Codex,
        "",
        "› earlier\n  Hooks need review\n› 1. Review hooks\n  2. Trust all"
    )));
    assert!(is_dialog(sight(Codex, "[ . ] Action Required | x", "anything")));
    assert!(is_dialog(sight(
        Gemini,
        "◇  Ready",
        " > earlier\n╭───╮\n│ ● 1. Allow once │\n│   2. No │\n╰───╯\n"
    )));
}

#[test]
fn a_placeholder_is_no_draft_and_anything_typed_is_one() {
    let input = |kind, screen| sight(kind, "", screen).input;
    assert_eq!(
        input(Claude, "---\n❯\u{a0}▮\x1b[7mr\x1b[0;2mun the tests\x1b[0m\n---"),
        Input::Empty
    );
    assert_eq!(input(Codex, "---\n› ▮\x1b[2mExplain this\x1b[0m\n---"), Input::Empty);
    assert_eq!(
        input(Gemini, "---\n\n > ▮  Type your message or @path\n\n workspace"),
        Input::Empty
    );
    for draft in [
        "❯ half▮",
        "❯ ▮half",
        "❯ ▮\x1b[7mh\x1b[0m",
        "❯ ▮\n  second row",
        "❯ 1. one\n  2. two▮",
        "❯    ▮",
    ] {
        let seen = sight(Claude, "", &format!("---\n{draft}\n---"));
        assert_eq!((seen.activity, seen.input), (Activity::Ready, Input::Draft), "{draft}");
    }
    assert_eq!(input(Codex, "\x1b[?2004h› 1. one\n  2. two▮\n\n  model"), Input::Draft);
    assert_eq!(input(Claude, "● hi\n─── ↑ 9 more ───\n  of a\n  long one▮\n---"), Input::Draft);
    assert_eq!(input(Gemini, " > press\n\n   enter to confirm▮\n\n workspace"), Input::Draft);
}

#[test]
fn a_box_in_shell_mode_or_left_by_an_earlier_program_is_not_offered() {
    assert_eq!(sight(Claude, "", "---\n! ▮\n---\n  ! for shell mode").input, Input::Draft);
    assert_eq!(sight(Claude, "", "---\n❯ \n---\n  ? for shortcuts\n$ claude\n"), Sight::default());
}

#[test]
fn a_turn_shows_in_the_title_above_the_box_or_in_the_footer() {
    for (kind, title, screen) in [
        (Claude, "◐ Claude Code", BOX),
        (Claude, "", "✻ Pondering… (2m 3s)\n\n---\n❯ ▮\n---"),
        (Claude, "", "● Bash(make)\n  ⎿  Running…\n---\n❯ ▮\n---"),
        (Claude, "✳ Claude Code", "---\n❯ ▮\n---\n  manual mode on · esc to interrupt"),
        (Codex, "⠦ task | dir", "---\n› ▮\n---"),
        (Gemini, "", " ⠧ Thinking... (esc to cancel, 0s)\n---\n > ▮  Type your message\n"),
    ] {
        assert_eq!(sight(kind, title, screen).activity, Activity::Busy, "{screen}");
    }
}

#[test]
fn background_work_is_counted_from_the_footer_alone() {
    let past = "✻ Worked for 0s · 3 shells still running\n";
    assert_eq!(sight(Claude, "", &format!("{past}{BOX}")), READY);
    assert_eq!(
        sight(Claude, "", &format!("{past}{BOX} · 1 shell")),
        Sight { background: 1, ..READY }
    );
}

#[test]
fn a_list_of_sessions_and_a_conversation_that_is_taken_are_dialogs() {
    let sessions =
        "❯ ✻ a session\n---\n❯ ▮describe a task\n---\n  enter to return · space to reply";
    assert!(is_dialog(sight(Claude, "✳ Claude Code", sessions)));
    assert!(is_dialog(sight(
        Codex,
        "",
        "› earlier\n\n  ▮It is open elsewhere\n   r retry   f fork"
    )));
}

#[test]
fn a_draft_may_fill_a_pane_to_its_last_row() {
    let screen = format!("{}─── ↑ 1 more ───\n  the end of\n  a draft▮", "\n".repeat(30));
    assert_eq!(sight(Claude, "", &screen).input, Input::Draft);
}
