//! The soaks: loads that check all that they are told, on a server that is killed meanwhile.

mod agents;
mod clients;
mod gauges;
mod kills;
mod load;
mod mixed;
mod printer;

pub use self::kills::Kills;
pub use self::load::Tally;
use self::mixed::Mixed;

#[derive(Clone, Copy, clap::Subcommand)]
pub enum Soak {
    /// Kills the server at random moments under load, and checks that nothing is lost.
    Kills(Kills),
    /// Runs blocks, agents and clients for long, and checks that what they use levels off.
    Mixed(Mixed),
}

impl Soak {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Soak::Kills(kills) => println!("{:#?}", kills.run()),
            Soak::Mixed(mixed) => mixed.run()?,
        }
        Ok(())
    }
}
