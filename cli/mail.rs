//! `troupe mail`.

use troupe_proto::ErrorKind;
use troupe_proto::mail::{
    ListMail, MailId, Priority, Privacy, ReadMail, SendMail, ShowMail, WaitMail,
};
use troupe_proto::text::clip;
use troupe_proto::units::Seconds;

use crate::output::{self, Format, Outcome, prose};
use crate::registry::{As, ask};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Send a message, and print its id
    Send {
        /// A block, an agent's id, identity or role, `user` or `all`
        to: String,
        /// The text, or - for standard input
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Sending the same again under this key gives the first message's id
        #[arg(long, value_name = "K")]
        key: Option<String>,
        /// One word [default: general]
        #[arg(long)]
        category: Option<String>,
        /// Low wakes nobody
        #[arg(long, value_name = "low|normal|high|critical", default_value_t)]
        priority: Priority,
        /// Who may see it: the two parties, the project, or every project
        #[arg(long, value_name = "private|team|public", default_value_t)]
        privacy: Privacy,
        /// How long it is kept [default: 12 hours]
        #[arg(long, visible_alias = "ttl", value_name = "SECS")]
        lifetime: Option<Seconds>,
        #[command(flatten)]
        me: As,
        #[command(flatten)]
        format: Format,
    },
    /// Print the oldest unread messages, and mark those read
    Read {
        /// How much text to take; a first message comes whatever its size [default: 6000]
        #[arg(long, value_name = "BYTES")]
        budget: Option<usize>,
        #[command(flatten)]
        me: As,
        #[command(flatten)]
        format: Format,
    },
    /// Wait until there is unread mail, and print how much
    Wait {
        /// Give up, with exit code 124 [default: 600]
        #[arg(long, value_name = "SECS")]
        timeout: Option<Seconds>,
        #[command(flatten)]
        me: As,
        #[command(flatten)]
        format: Format,
    },
    /// Print whether a message is queued, delivered or read
    Status {
        id: MailId,
        #[command(flatten)]
        me: As,
        #[command(flatten)]
        format: Format,
    },
    /// List the newest messages that you may see, and mark nothing
    #[command(visible_alias = "list")]
    Ls {
        /// [default: 50]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        #[command(flatten)]
        me: As,
        #[command(flatten)]
        format: Format,
    },
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Command::Send { to, text, key, category, priority, privacy, lifetime, me, format } => {
                let (r#as, text) = (me.acting(), prose(text)?);
                let sent =
                    ask(&SendMail { r#as, to, text, category, priority, privacy, lifetime, key })?;
                format.print(sent, |sent| output::line(sent.id))
            }
            Command::Read { budget, me, format } => {
                let page = ask(&ReadMail { r#as: me.acting(), budget, ..ReadMail::default() })?;
                format.print(page, |page| output::text(&page.to_string()))
            }
            Command::Wait { timeout, me, format } => {
                let found = ask(&WaitMail { r#as: me.acting(), timeout })?;
                format.print(&found, |found| output::line(found.unread))?;
                match found.unread {
                    0 => Err(ErrorKind::Timeout.with("no mail came in time").into()),
                    _ => Ok(()),
                }
            }
            Command::Status { id, me, format } => {
                let message = ask(&ShowMail { r#as: me.acting(), id })?;
                format.print(message, |message| output::line(message.state))
            }
            Command::Ls { limit, me, format } => {
                let messages = ask(&ListMail { r#as: me.acting(), limit, inbox: false })?.messages;
                format.print(messages, |messages| {
                    output::table(messages.into_iter().map(|it| {
                        let (to, state) = match it.to {
                            Some(to) => (to.to_string(), it.state.to_string()),
                            None => ("all".into(), "-".into()),
                        };
                        let text =
                            it.withheld.map_or(it.text, |rule| format!("(withheld: {rule})"));
                        [it.id.to_string(), format!("{} → {to}", it.from), state, clip(&text, 80)]
                    }))
                })
            }
        }
    }
}
