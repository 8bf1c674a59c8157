//! `troupe-dev picture`: the real client at work in a scratch account, drawn as SVG.
//!
//! The agents are the stand-in on the mock API. The shell and git are real.

use crate::agent::{Agents, Cli, Reply, Tool};
use crate::svg::{self, Scheme};
use crate::{Host, HostOptions, Rgb};

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 138)]
    cols: u16,
    #[arg(long, default_value_t = 32)]
    rows: u16,
    #[arg(long)]
    light: bool,
    /// Keys to press first, after the prefix.
    #[arg(long)]
    keys: Option<String>,
}

const DARK: Scheme = Scheme {
    foreground: Rgb { r: 0xd4, g: 0xd8, b: 0xe4 },
    background: Rgb { r: 0x16, g: 0x18, b: 0x21 },
    ansi: [0x5c6370, 0xf47a8a, 0x8fce7a, 0xe5b567, 0x7aa2f7, 0xbb9af7, 0x6fcfdf, 0xd4d8e4],
};
const LIGHT: Scheme = Scheme {
    foreground: Rgb { r: 0x24, g: 0x29, b: 0x2f },
    background: Rgb { r: 0xff, g: 0xff, b: 0xff },
    ansi: [0x24292f, 0xcf222e, 0x1a7f37, 0x9a6700, 0x0969da, 0x8250df, 0x1b7c83, 0x6e7781],
};

const PROJECTS: &str = r#"
git config --global user.name you; git config --global user.email you@example.com
export GIT_AUTHOR_DATE=2025-01-01T00:00:00Z GIT_COMMITTER_DATE=2025-01-01T00:00:00Z
git init -q -b main site; git init -q -b main api; cd api
printf 'def upload(client, file):\n    reply = client.put(file)\n    return reply.url\n' > upload.py
git add .
for subject in 'Add the upload route' 'Limit uploads to 50 MB' 'Log slow requests'; do
    git commit -q --allow-empty -m "$subject"
done
git checkout -q -b retries
cat > upload.py <<'END'
def upload(client, file):
    for wait in (1, 2, 4):
        if reply := client.put(file):
            return reply.url
        sleep(wait)
END
"#;

const ANSWER: &str = "Uploads now try three times, and\n  wait 1, 2 and 4 seconds between.\n\n  \
    The change is in upload.py.";

pub fn run(options: &Options) -> anyhow::Result<()> {
    let mut agents = Agents::new(Cli::Fake);
    agents.set_env("COLORTERM", "truecolor");
    agents.set_env("FAKE_AGENT", "no-tips");
    agents.set_env("GIT_PAGER", "cat");
    agents.write(".bashrc", r"PS1='\[\e[34m\]\W \[\e[35m\]❯\[\e[0m\] '");
    agents.sh(PROJECTS).ok();
    agents.api.answer(|request| {
        match request.prompt.split(' ').next().filter(|_| request.is_turn())? {
            "Retry" => Some(Reply::say(ANSWER)),
            "Add" => {
                Some(Reply { tool: Some(Tool::Shell("./manage migrate".into())), ..Reply::say("") })
            }
            "Redo" => Some(Reply { hold: Some("page".into()), ..Reply::say("") }),
            "Write" => Some(Reply::say("The changelog is up to date.")),
            _ => None,
        }
    });

    let scheme = if options.light { LIGHT } else { DARK };
    let (cols, rows, Scheme { foreground, background, .. }) = (options.cols, options.rows, &scheme);
    let lead = agents.start(&["--name", "retries", "--cwd", "api"]);
    let terminal =
        HostOptions { cols, rows, kitty: true, foreground: *foreground, background: *background };
    let host = Host::start(agents.troupe(&[]), terminal);
    host.wait_text("? for shortcuts");
    let shell = agents.new_block(&["--cwd", "api", "--split", "right"]);
    agents.ask(&lead, "Retry failed uploads, with backoff");
    for (command, last) in [("git log --oneline --decorate", "route"), ("git diff", "sleep(wait)")]
    {
        agents.wait_screen(&shell, |screen| screen.trim_end().ends_with('❯'));
        agents.ok(&["send", &shell, command, "--enter"]);
        agents.wait_text(&shell, last);
    }
    let asks =
        agents.start(&["--name", "migrate", "--cwd", "api", "--split", "down", "--target", &lead]);
    agents.ok(&["prompt", &asks, "Add a column for the attempts"]);
    agents.wait_state(&asks, "blocked");
    agents.new_block(&["--name", "lint", "--cwd", "api", "--", "git", "diff", "--exit-code"]);
    for (name, prompt, state) in [
        ("redesign", "Redo the home page", "working"),
        ("changelog", "Write the changelog", "done"),
    ] {
        agents.start(&["--name", name, "--cwd", "site"]);
        agents.ok(&["prompt", name, prompt]);
        agents.wait_state(name, state);
    }
    agents.wait_block("lint", |info| info["exit_code"] == 1);
    host.send(options.keys.as_ref().map(|keys| format!("\x02{keys}")).unwrap_or_default());
    let mut screen = host.screen();
    crate::wait_until("the screen is still", || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        std::mem::replace(&mut screen, host.screen()) == screen
    });
    print!("{}", svg::draw(&screen, &scheme)?);
    Ok(())
}
