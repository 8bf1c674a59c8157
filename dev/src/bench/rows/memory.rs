//! Reading a large memory from its files and composing its delivery, timed from the socket.

use super::prelude::*;

pub const ROW: Row = Row {
    name: "memory",
    figures: &[Figure {
        title: "Compose a delivery of 1,000 notes (ms)",
        goal: Goal::AtMost(10.0),
    }],
    beside: &[],
    schedule: Interleaved(3),
    measure: |_| {
        let sandbox = Sandbox::new();
        for number in 0..1000 {
            let file = sandbox.troupe_home().join(format!("memory/note-{number}.md"));
            sandbox.write(file, format!("Rule {number}: テストを先に書く, then code.\n"));
        }
        let mut rpc = sandbox.rpc();
        let compose =
            |_| {
                time(|| {
                    let text = rpc.call("memory.preview", json!({}));
                    assert!(text.as_str().is_some_and(
                        |text| !text.contains("## Left out") && text.contains("Rule 999")
                    ));
                })
            };
        vec![median([(); 21].map(compose))]
    },
};
