//! `troupe memory`.

use std::env;
use std::path::Path;

use troupe_proto::ErrorKind;
use troupe_proto::error::Doing;
use troupe_proto::memory::{
    Add, Author, Deliver, Item, List, Locate, Log, Logged, Place, Preview, Remove, Scope, Show,
};

use crate::call;
use crate::output::{self, Format, Outcome, prose};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Store a note, in place of one of the same name; it is global by default
    Add {
        name: String,
        /// The text, or - for standard input
        #[arg(allow_hyphen_values = true)]
        text: String,
        #[command(flatten)]
        of: Of,
    },
    /// List the notes that apply here, what they cost and what would not fit
    Ls {
        #[command(flatten)]
        of: Of,
        #[command(flatten)]
        format: Format,
    },
    /// Print a note, or with no name all that an agent would get
    Show {
        name: Option<String>,
        #[command(flatten)]
        of: Of,
        #[command(flatten)]
        format: Format,
    },
    /// Open a note, new or old, in $VISUAL or $EDITOR
    Edit {
        name: String,
        #[command(flatten)]
        of: Of,
    },
    /// Remove a note
    Rm {
        name: String,
        #[command(flatten)]
        of: Of,
    },
    /// List what was delivered to a block, why and how
    Log {
        #[arg(value_name = "B")]
        block: String,
        #[command(flatten)]
        format: Format,
    },
    /// Send a block's agent its memory now, or as soon as that is safe
    Deliver {
        #[arg(value_name = "B")]
        block: String,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Of {
    /// Of this folder's project, and all its worktrees
    #[arg(long)]
    project: bool,
    /// Of one block
    #[arg(long, value_name = "B")]
    block: Option<String>,
}

impl Of {
    fn scope(&self) -> Option<Scope> {
        self.block.as_ref().map(|_| Scope::Block).or(self.project.then_some(Scope::Project))
    }

    fn place(self) -> Place {
        Place { block: self.block, cwd: None }
    }
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Command::Add { name, text, of } => {
                let (text, scope) = (prose(text)?, of.scope().unwrap_or_default());
                if let Some(previous) =
                    call(&Add { name, text, scope, place: of.place() })?.previous
                {
                    output::warn(format_args!(
                        "the note's earlier text is kept in {}",
                        previous.display()
                    ));
                }
                Ok(())
            }
            Command::Ls { of, format } => format.report(&List { place: of.place() }, list),
            Command::Show { name: Some(name), of, format } => format
                .report(&Show { name, scope: of.scope(), place: of.place() }, |note| {
                    output::line(note.text)
                }),
            Command::Show { name: None, of, format } => {
                format.report(&Preview { place: of.place() }, output::line)
            }
            Command::Edit { name, of } => {
                edit(&call(&Locate { name, scope: of.scope(), place: of.place() })?)
            }
            Command::Log { block, format } => format.report(&Log { block }, log),
            Command::Deliver { block, format } => {
                format.report(&Deliver { block: block.clone() }, |notice| match notice {
                    Some(notice) => output::line(notice),
                    None => output::line(format_args!(
                        "It goes in once that is safe; `troupe memory log {block}` will show it."
                    )),
                })
            }
            Command::Rm { name, of } => {
                Ok(call(&Remove { name, scope: of.scope(), place: of.place() })?)
            }
        }
    }
}

fn list(items: Vec<Item>) -> Outcome {
    if items.is_empty() {
        return output::line("No notes here; `troupe memory add NAME TEXT` stores one.");
    }
    let rows = items.iter().map(|item| {
        let scope = if item.author == Author::Agent {
            "block (agent's)".into()
        } else {
            item.scope.to_string()
        };
        let fits = item.problem.as_ref().map_or("yes".into(), |problem| format!("no, {problem}"));
        [
            item.name.clone(),
            scope,
            format!("~{}", item.tokens),
            fits,
            item.path.display().to_string(),
        ]
    });
    output::table(
        [["NAME", "SCOPE", "TOKENS", "FITS", "FILE"].map(String::from)].into_iter().chain(rows),
    )?;
    let (sent, left): (Vec<_>, Vec<_>) = items.iter().partition(|item| item.fitted);
    let tokens: u64 = sent.iter().map(|item| item.tokens).sum();
    let left = if left.is_empty() {
        String::new()
    } else {
        format!(", and leaves out {} of {}", left.len(), items.len())
    };
    output::line(format_args!("A delivery costs about {tokens} tokens{left}."))
}

fn log(entries: Vec<Logged>) -> Outcome {
    output::table(entries.iter().map(|Logged { at, notice }| {
        [
            format!("{} ago", output::age(*at)),
            format!("revision {}", notice.revision),
            notice.to_string(),
        ]
    }))
}

fn edit(file: &Path) -> Outcome {
    let chosen = ["VISUAL", "EDITOR"]
        .into_iter()
        .filter_map(|name| env::var(name).ok())
        .find(|editor| !editor.is_empty());
    let editor = chosen.as_deref().unwrap_or("vi");
    // The variable may hold arguments, as it may for git.
    let script = format!("{editor} \"$1\"");
    let status = std::process::Command::new("sh").args(["-c", &script, "sh"]).arg(file).status();
    match status.doing("start the editor")? {
        status if status.success() => Ok(()),
        status => Err(ErrorKind::Failed
            .with(format_args!("{editor:?} failed ({status}); name your editor in $VISUAL"))
            .into()),
    }
}
