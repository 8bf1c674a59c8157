//! The TUI's actions, from a key to the last byte that paints its result.

use super::{Scale, Stopwatch, Timing};
use crate::bench::client::{COLS, ROWS};
use crate::{Host, HostOptions, Sandbox, Screen};

/// Keys, and a text that they put on the screen or, after `!`, take off it.
type Step = (&'static str, &'static str);

const NOTHING: Step = ("", "the end");
const LEAVE: Step = ("q", "! of ");

/// A title, the way there, what is timed, and the way back to the end of `long`.
const ACTIONS: &[(&str, Step, Step, Step)] = &[
    ("Switch tab", ("\x022", "!the end"), ("\x021", "the end"), NOTHING),
    ("Split, to the new shell's prompt", NOTHING, ("\x02%", "│$ "), ("\x04", "!━")),
    ("Zoom", ("\x02%", "│$ "), ("\x02z", "ZOOM"), ("\x04", "the end")),
    ("Open the sidebar", ("\x02b", "!▏"), ("\x02b", "▏"), NOTHING),
    ("Open the palette", NOTHING, ("\x02f", "Find a block"), ("\x03", "!Find a block")),
    ("Type in the palette", ("\x02f", "Find a block"), ("cat b2", "❯ cat b2"), ("\x03", "!❯ cat")),
    ("Open the help", NOTHING, ("\x02?", "Keys: press"), ("q", "!Keys: press")),
    ("Turn the wheel", NOTHING, ("\x1b[<64;100;10M", " 3 of "), LEAVE),
    ("Enter copy mode", NOTHING, ("\x02[", "COPY"), LEAVE),
    ("Page up", ("\x02[", "COPY"), ("\x1b[5~", " 49 of "), LEAVE),
    ("Go to the oldest of 10,000 lines", ("\x02[", "COPY"), ("g", "000000 "), LEAVE),
    ("Search for it", ("\x02/", "SEARCH"), ("^000000\r", "000000 10:"), LEAVE),
    ("Copy all 10,000", ("\x02[g", "000000 "), ("VGy", "copied"), ("\x02\x0c", "!copied")),
];

pub(super) fn measure(scale: Scale) -> Vec<Timing> {
    let sandbox = Sandbox::new();
    let mut watch = Stopwatch::set_up(&sandbox, scale);
    let options = HostOptions { cols: COLS, rows: ROWS, ..HostOptions::default() };
    let host = Host::start(sandbox.troupe(&["attach", "long"]), options);
    watch.pids.push(host.pid());
    let until = |holds: &dyn Fn(&Screen) -> bool| {
        host.wait(holds);
        host.last_received()
    };
    let take = |(keys, text): (&str, &str)| {
        host.send(keys);
        match text.strip_prefix('!') {
            Some(gone) => until(&|screen| !screen.contains(gone)),
            None => until(&|screen| (screen.text() + " ").replace('\n', " ").contains(text)),
        }
    };
    for &(title, there, step, back) in ACTIONS {
        let prepare = |run| {
            if run > 0 {
                take(back);
            }
            take(NOTHING);
            take(there);
        };
        watch.time(title, prepare, |()| take(step));
        take(back);
    }

    let resize = |run: usize| {
        let rows = ROWS + 1 + run as u16;
        host.resize(COLS - 1 - run as u16, rows);
        until(&|screen| {
            screen.row(usize::from(rows) - 1).contains("1 long")
                && screen.row(usize::from(rows) - 3).contains("the end")
        })
    };
    watch.time("Resize the terminal", |run| run, resize);

    let text = "A line of twenty-five b.\r".repeat(scale.of(40_000));
    let reader = "stty raw -echo; while echo \"got $((n += 1)).\"; do head -c $0 >/dev/null; done";
    let sink = sandbox.new_block(&["sh", "-c", reader, &text.len().to_string()]);
    sandbox.ok(&["layout", "focus", &sink]);
    take(("", "got 1."));
    let paste = format!("\x1b[200~{text}\x1b[201~");
    watch.time("Paste 1 MB", |run| format!("got {}.", run + 2), |got| take((&paste, &got)));
    watch.timings
}
