use AgentKind::{Claude, Codex, Gemini};

use super::*;

/// Words with `_` for a space inside one.
fn argv(line: &str) -> Vec<String> {
    line.split(' ').map(|word| word.replace('_', " ")).collect()
}

#[test]
fn an_agent_is_known_by_its_command_or_script_and_only_when_interactive() {
    for (line, kind) in [
        ("claude", Some(Claude)),
        ("/opt/bin/claude --model mcp doctor_this", Some(Claude)),
        ("node /usr/bin/codex resume --last", Some(Codex)),
        ("codex -p work", Some(Codex)),
        (
            "/usr/bin/node --max-old-space-size=1 /lib/@google/gemini-cli/bundle/gemini.js",
            Some(Gemini),
        ),
        ("/bin/sh ./claude", Some(Claude)),
        ("env A=1 claude", Some(Claude)),
        ("claude -p hello", None),
        ("claude mcp list", None),
        ("codex -m o3 exec hello", None),
        ("gemini --prompt=hello", None),
        ("vim claude", None),
        ("sh -c claude", None),
        ("bash", None),
    ] {
        let argv = argv(line);
        let found = Adapter::parse(&argv).filter(|found| found.args.is_interactive());
        assert_eq!(found.map(|found| found.adapter.kind), kind, "{line}");
    }
}

#[test]
fn a_resume_keeps_the_flags_and_never_the_prompt() {
    for (line, lasting) in [
        ("claude --flag --model m first_prompt", "--flag --model m"),
        ("claude --system-prompt-file my_rules go", "--system-prompt-file my_rules"),
        (
            "claude --verbose hello --add-dir a b --effort=low",
            "--verbose --add-dir a b --effort=low",
        ),
        ("claude --newer value --newest a_prompt", "--newer value --newest"),
        ("claude -r old --fork-session -w tree --bare -- -prompt", "--bare"),
        ("claude --append-system-prompt -_be_brief -c hello", "--append-system-prompt -_be_brief"),
        ("codex -c a=b resume old hello -i shot.png", "-c a=b"),
        ("gemini -i hello -y --session-id=x", "-y"),
    ] {
        assert_eq!(Adapter::parse(&argv(line)).unwrap().args.lasting(), argv(lasting), "{line}");
    }
}

#[test]
fn a_prompt_of_gemini_cli_is_read_without_the_files_that_it_names() {
    let record = serde_json::json!({"type": "user", "displayContent": [{"text": "see @notes"}],
        "content": [{"text": "see @notes"}, {"text": "--- Content from referenced files ---"}]});
    let mut entries = Vec::new();
    (gemini::ADAPTER.entries)(&record, &mut entries);
    assert_eq!(entries, [Entry::User("see @notes".into())]);
}
